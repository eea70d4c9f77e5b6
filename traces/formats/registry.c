#include "traces/reading/format.h"

extern const Format format_otlp, format_guidellm, format_weka, format_sglang_bench,
    format_vllm_bench, format_aiperf, format_dynamo, format_dynamo_agentic, format_bailian,
    format_mooncake, format_llmservingsim, format_blis, format_azure, format_burstgpt, format_vidur,
    format_splitwise, format_usage;

/* In the order in which they are tried: a format comes before any whose signature it also has. */
static const Format *const formats[] = {
    &format_native,         &format_otlp,       &format_guidellm, &format_weka,
    &format_sglang_bench,   &format_vllm_bench, &format_aiperf,   &format_dynamo,
    &format_dynamo_agentic, &format_bailian,    &format_mooncake, &format_llmservingsim,
    &format_blis,           &format_azure,      &format_burstgpt, &format_vidur,
    &format_splitwise,      &format_usage,
};

const Format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const TraceFormatInfo *trace_format_at(size_t index)
{
    const Format *format = format_at(index);
    return format != NULL ? &format->info : NULL;
}
