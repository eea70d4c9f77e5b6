/* Reading a KvsimSource, and estimating when a request ends where no engine says. */
#ifndef TRACES_SOURCE_H
#define TRACES_SOURCE_H

#include "sim/base/numbers.h"
#include "sim/kvsim.h"

/* About 33 tokens a second: what one stream gets from a busy server. */
#define ESTIMATED_NS_PER_OUTPUT_TOKEN INT64_C(30000000)

static inline int64_t time_after(int64_t time_ns, int64_t pause_ns)
{
    return MIN(time_ns + pause_ns, KVSIM_MAX_TIME_NS);
}

static inline int64_t estimated_end_ns(const KvsimRequest *request)
{
    return time_after(request->arrival_ns, request->output_tokens * ESTIMATED_NS_PER_OUTPUT_TOKEN);
}

static inline KvsimNext source_next(const KvsimSource *source, KvsimRequest *request,
                                    KvsimError *error)
{
    return source->next(source->context, request, error);
}

#endif
