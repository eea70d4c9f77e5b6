#include "traces/reading/format.h"

/* In the order in which they are tried: a format comes before any whose marks it also has. */
#define FORMATS(X)                                                                                 \
    X(native)                                                                                      \
    X(otlp)                                                                                        \
    X(guidellm)                                                                                    \
    X(weka) X(sglang_bench) X(vllm_bench) X(aiperf) X(dynamo) X(bailian) X(mooncake)               \
        X(llmservingsim) X(blis) X(azure) X(burstgpt) X(vidur) X(splitwise) X(usage)

#define DECLARE(name) extern const Format format_##name;
#define ADDRESS(name) &format_##name,

FORMATS(DECLARE)

const Format *format_at(size_t index)
{
    static const Format *const formats[] = {FORMATS(ADDRESS)};
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const TraceFormatInfo *trace_format_at(size_t index)
{
    const Format *format = format_at(index);
    return format != NULL ? &format->info : NULL;
}
