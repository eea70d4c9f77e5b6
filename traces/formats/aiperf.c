/* AIPerf's profile_export.jsonl, in its early and its present spelling. */
#include "traces/reading/scalars.h"

#define FIELD_TTFT_UNIT OWN_FIELD(0)
#define FIELD_LATENCY_UNIT OWN_FIELD(1)

static const Column columns[] = {
    {FIELD_ARRIVAL, "metadata.request_start_ns", NANOSECONDS},
    {FIELD_ARRIVAL, "metadata.timestamp_ns", NANOSECONDS},
    {FIELD_PROMPT, "metrics.input_sequence_length.value", NO_UNIT},
    {FIELD_PROMPT, "metrics.usage_prompt_tokens.value", NO_UNIT},
    /* Not output_token_count, which leaves out reasoning. */
    {FIELD_OUTPUT, "metrics.output_sequence_length.value", NO_UNIT},
    {FIELD_OUTPUT, "metrics.usage_completion_tokens.value", NO_UNIT},
    {FIELD_TTFT, "metrics.time_to_first_token.value", MILLISECONDS},
    {FIELD_TTFT, "metrics.ttft.value", MILLISECONDS},
    {FIELD_LATENCY, "metrics.request_latency.value", MILLISECONDS},
    {FIELD_TTFT_UNIT, "metrics.time_to_first_token.unit", NO_UNIT},
    {FIELD_TTFT_UNIT, "metrics.ttft.unit", NO_UNIT},
    {FIELD_LATENCY_UNIT, "metrics.request_latency.unit", NO_UNIT},
    {FIELD_CACHED_TOKENS, "metrics.usage_prompt_cache_read_tokens.value", NO_UNIT},
    {FIELD_SESSION, "metadata.x_correlation_id", NO_UNIT},
    {FIELD_ERROR, "error", NO_UNIT},
    {FIELD_ERROR, "metadata.was_cancelled", NO_UNIT},
    {FIELD_KIND, "metadata.benchmark_phase", NO_UNIT},
    {FIELD_KIND, "metadata.credit_phase", NO_UNIT},
};

/* Each metric states its unit, which is milliseconds unless the export was configured otherwise. */
static bool read_in_stated_unit(Reader *reader, Field field, Field unit_field, int64_t *time_ns,
                                KvsimError *error)
{
    static const struct {
        const char *name;
        int64_t unit_ns;
    } units[] = {{"ms", MILLISECONDS},
                 {"sec", SECONDS},
                 {"s", SECONDS},
                 {"us", MICROSECONDS},
                 {"ns", NANOSECONDS}};
    const Value *unit = reader_value(reader, unit_field);
    if (unit == NULL || reader_value(reader, field) == NULL ||
        (reader->columns.mapped & FIELD_BIT(field))) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (value_is(unit, units[i].name)) {
            return read_duration_in(reader, field, units[i].unit_ns, time_ns, error);
        }
    }
    return field_fail(reader, unit_field, error, "is no unit of time");
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    row->warmup = value_is(reader_value(reader, FIELD_KIND), "warmup");
    return read_in_stated_unit(reader, FIELD_TTFT, FIELD_TTFT_UNIT, &row->observed.ttft_ns,
                               error) &&
           read_in_stated_unit(reader, FIELD_LATENCY, FIELD_LATENCY_UNIT, &row->observed.latency_ns,
                               error);
}

const Format format_aiperf = {
    .info = {"aiperf", "AIPerf's profile_export.jsonl", true},
    .signature = "metadata.request_start_ns|metadata.timestamp_ns|metrics.input_sequence_length",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .adjust = adjust,
};
