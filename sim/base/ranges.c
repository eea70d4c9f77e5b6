#include "sim/base/ranges.h"

#include <inttypes.h>

bool check_range(const char *name, double value, double min, double max, KvsimError *error)
{
    return (value >= min && value <= max) ||
           FAIL(error, "%s is %.15g; it must be from %.15g to %.15g", name, value, min, max);
}

static bool segments_check(const KvsimRequest *request, KvsimError *error)
{
    int32_t start_token = 0;
    for (int32_t i = 0; i < request->segment_count; i++) {
        if (request->segments[i].end_token < start_token) {
            return FAIL(error, "segment %d ends before the one before it", i);
        }
        start_token = request->segments[i].end_token;
    }
    return start_token < INT32_MAX || FAIL(error, "its segments are too long");
}

static bool within(int64_t value, int64_t min, int64_t max)
{
    return value >= min && value <= max;
}

bool request_check(const KvsimRequest *request, KvsimError *error)
{
    const int64_t time_ns = request->follows ? request->think_ns : request->arrival_ns;
    const bool ok = ((within(request->prompt_tokens, 1, KVSIM_MAX_TOKENS) &&
                      within(request->output_tokens, 1, KVSIM_MAX_TOKENS)) ||
                     FAIL(error, "its prompt and output must each have from 1 to %d tokens",
                          KVSIM_MAX_TOKENS)) &&
                    (within(time_ns, 0, KVSIM_MAX_TIME_NS) ||
                     FAIL(error, "its arrival or think time must be from 0 to 100 years")) &&
                    ((request->max_tokens >= 0 && request->segment_count >= 0) ||
                     FAIL(error, "it has a negative count")) &&
                    segments_check(request, error);
    if (!ok) {
        error_prefix(error, "request %" PRId64, request->id);
    }
    return ok;
}
