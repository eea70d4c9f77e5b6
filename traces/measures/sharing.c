#include "traces/measures/sharing.h"

#include "sim/base/hash.h"

/* A segment's entry is one number: when it was last used, in ticks, above its furthest end. */
enum {
    END_BITS = 28,
    TICK_NS = 100000000
};
_Static_assert(2 * KVSIM_MAX_TOKENS < 1 << END_BITS, "a prompt and its output fit");
_Static_assert(KVSIM_MAX_TIME_NS / TICK_NS < INT64_C(1) << (63 - END_BITS), "any time fits");

int32_t sharing_add(Sharing *sharing, const KvsimRequest *request)
{
    const int32_t tokens = request->prompt_tokens + request->output_tokens;
    const int64_t tick = request->arrival_ns / TICK_NS;
    uint64_t before = hash_mix(request->adapter); /* names the segments so far, with their ends */
    int32_t found = 0;
    for (int32_t i = 0; i < request->segment_count; i++) {
        const int32_t end = MIN(request->segments[i].end_token, tokens);
        const uint64_t key = hash_chain(before, request->segments[i].id);
        int64_t *entry = &map_put(sharing->arena, &sharing->seen, key)->number;
        const int32_t known_end = (int32_t)(*entry & ((1 << END_BITS) - 1));
        const int32_t reach = MAX(found, MIN(end, known_end));
        const int32_t timed_tokens =
            MIN(reach, request->prompt_tokens) - MAX(found, sharing->gaps_from_token);
        if (sharing->gaps_ns != NULL && timed_tokens > 0) {
            histogram_add(sharing->gaps_ns, MAX(tick - (*entry >> END_BITS), 0) * TICK_NS,
                          timed_tokens);
        }
        found = reach;
        *entry = tick << END_BITS | MAX(end, known_end);
        before = hash_chain(key, (uint64_t)end);
    }
    sharing->unique_tokens += tokens - found;
    found = MIN(found, request->prompt_tokens);
    sharing->prompt_tokens += request->prompt_tokens;
    sharing->found_tokens += found;
    return found;
}
