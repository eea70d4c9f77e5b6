#include "traces/writers/hash_ids.h"

#include "sim/base/hash.h"
#include "sim/base/numbers.h"

bool segments_are_blocks(const KvsimRequest *request, int32_t block_size)
{
    for (int32_t i = 0; i < request->segment_count; i++) {
        const int64_t start = (int64_t)i * block_size;
        if (start >= request->prompt_tokens ||
            request->segments[i].end_token != MIN(start + block_size, request->prompt_tokens)) {
            return false;
        }
    }
    return request->segment_count > 0;
}

void hash_ids_write(Sink *sink, const KvsimRequest *request, int32_t block_size, int64_t row,
                    const char *separator)
{
    const KvsimSegment *segments = request->segments;
    uint64_t before = hash_mix(request->adapter); /* the segments passed, with their ends */
    int32_t at = 0;
    for (int32_t start = 0; start < request->prompt_tokens; start += block_size) {
        const int32_t end = MIN(start + block_size, request->prompt_tokens);
        for (; at < request->segment_count && segments[at].end_token < end; at++) {
            before =
                hash_chain(hash_chain(before, segments[at].id), (uint64_t)segments[at].end_token);
        }
        const uint64_t owner = at < request->segment_count ? hash_chain(before, segments[at].id)
                                                           : hash_mix(~(uint64_t)row);
        sink_text(sink, start > 0 ? separator : "");
        sink_unsigned(sink, hash_chain(owner, (uint64_t)end) >> 11);
    }
}

void segment_ids_write(Sink *sink, const KvsimRequest *request, const char *separator)
{
    for (int32_t i = 0; i < request->segment_count; i++) {
        sink_text(sink, i > 0 ? separator : "");
        sink_unsigned(sink, request->segments[i].id);
    }
}
