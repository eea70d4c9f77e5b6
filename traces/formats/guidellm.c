/* GuideLLM's report: benchmarks, each a run of its own, with their requests listed by outcome. */
#include "traces/reading/scalars.h"

#define FIELD_SUCCESSES OWN_FIELD(0)

/* The scanner of each list. */
enum {
    BENCHMARKS,
    REQUESTS
};

static const Column columns[] = {
    {FIELD_ARRIVAL, "request_start_time", SECONDS},
    {FIELD_ARRIVAL, "scheduler_info.request_start", SECONDS},
    {FIELD_PROMPT, "prompt_tokens", NO_UNIT},
    {FIELD_OUTPUT, "output_tokens", NO_UNIT},
    {FIELD_END, "request_end_time", SECONDS},
    {FIELD_END, "scheduler_info.request_end", SECONDS},
    {FIELD_TTFT, "time_to_first_token_ms", MILLISECONDS},
    {FIELD_CACHED_TOKENS, "cached_tokens", NO_UNIT},
    {FIELD_CACHED_TOKENS, "input_metrics.cached_tokens", NO_UNIT},
    {FIELD_SESSION, "info.conversation_id", NO_UNIT},
    {FIELD_STATUS, "outcome", NO_UNIT},
    {FIELD_ERROR, "info.error", NO_UNIT},
    {FIELD_ERROR, "error", NO_UNIT},
    {FIELD_RUN, "benchmark", NO_UNIT},
    {FIELD_MODEL, "config.backend.model", NO_UNIT},
    {FIELD_MODEL, "worker.backend_model", NO_UNIT},
    {FIELD_SUCCESSES, "scheduler_state.successful_requests", NO_UNIT},
    {FIELD_SUCCESSES, "request_totals.successful", NO_UNIT},
};

static bool read_benchmark(Reader *reader, const Value *benchmark, KvsimError *error)
{
    static const char *const outcomes[] = {"successful", "errored", "incomplete"};
    const int64_t first_id = reader->next_id;
    int64_t successes = 0;
    unbind_all(&reader->bindings);
    reader_bind(reader, benchmark);
    reader_bind_next_run(reader, "benchmark");
    bool good = read_integer(reader, FIELD_SUCCESSES, 0, INT64_MAX, &successes, error);
    for (size_t i = 0; good && i < COUNT_OF(outcomes); i++) {
        const Value outcome = value_of_text(outcomes[i]);
        const Bindings outer = reader->bindings;
        reader_bind_as(reader, "outcome", &outcome);
        good =
            reader_emit_each(reader, &reader->scanners[REQUESTS],
                             value_member(value_member(benchmark, "requests"), outcomes[i]), error);
        reader->bindings = outer;
    }
    if (reader->next_id - first_id < successes) {
        reader_warn(reader,
                    "The report lists only some of a benchmark's requests, so the real load "
                    "was higher than the one replayed.");
    }
    return good;
}

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    JsonItems benchmarks =
        json_items(&reader->scanners[BENCHMARKS], value_member(record, "benchmarks"));
    for (const Value *benchmark = NULL; (benchmark = json_next_item(&benchmarks)) != NULL;) {
        if (!read_benchmark(reader, benchmark, error)) {
            return false;
        }
    }
    return true;
}

const Format format_guidellm = {
    .info = {"guidellm", "GuideLLM's report (JSON)", true},
    .signature = "benchmarks",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .expand = expand,
};
