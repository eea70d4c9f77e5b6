/* The results of `vllm bench serve` and of SGLang's bench_serving, which share their layout: a
 * JSON object for each run, with a list for each field and a place in it for each request. */
#include <math.h>

#include "traces/reading/scalars.h"

#define FIELD_CHUNK_GAPS OWN_FIELD(0)
#define FIELD_RATE OWN_FIELD(1)
#define FIELD_STATED_OUTPUT OWN_FIELD(2)

static const Column columns[] = {
    {FIELD_PROMPT, "input_lens", NO_UNIT},
    {FIELD_OUTPUT, "output_lens", NO_UNIT},
    {FIELD_ARRIVAL, "start_times", SECONDS},
    {FIELD_TTFT, "ttfts", SECONDS},
    {FIELD_CHUNK_GAPS, "itls", SECONDS},
    {FIELD_CACHED_TOKENS, "cached_tokens", NO_UNIT},
    {FIELD_ERROR, "errors", NO_UNIT},
    /* The rest are of the whole run. */
    {FIELD_RUN, "run", NO_UNIT},
    {FIELD_MODEL, "model_id", NO_UNIT},
    {FIELD_MODEL, "server_info.model_path", NO_UNIT},
    {FIELD_RATE, "request_rate", NO_UNIT},
    {FIELD_STATED_OUTPUT, "total_output_tokens", NO_UNIT},
};

enum {
    LISTS = 7 /* the first columns; the scanner after theirs is for the gaps */
};

static double stated_rate_per_s(Reader *reader)
{
    const Value *rate = reader_value(reader, FIELD_RATE);
    if (value_is(rate, "inf") || value_is(rate, "infinity")) {
        return INFINITY;
    }
    Decimal decimal;
    int64_t billionths = 0;
    const bool known = rate != NULL && number_parse(rate, false, &reader->numbers, &decimal) &&
                       decimal_scale(decimal, NS_PER_S, &billionths) && billionths > 0;
    return known ? ns_to_s(billionths) : 0;
}

/* Binds the next item of each list. `*ended` is set when they have all run out. */
static bool bind_next(Reader *reader, JsonItems *lists, bool *ended, KvsimError *error)
{
    for (size_t i = 0; i < LISTS; i++) {
        const bool listed = lists[i].at != NULL;
        const Value *item = json_next_item(&lists[i]);
        *ended = i == 0 ? item == NULL : *ended;
        if (listed && *ended != (item == NULL)) {
            return FAIL(error, "line %lld: %s and input_lens differ in length",
                        (long long)reader->line, columns[i].name);
        }
        if (item != NULL) {
            reader_bind_as(reader, columns[i].name, item);
        }
    }
    return true;
}

static bool read_requests(Reader *reader, const Value *run, KvsimError *error)
{
    JsonItems lists[LISTS];
    for (size_t i = 0; i < LISTS; i++) {
        lists[i] = json_items(&reader->scanners[i], value_member(run, columns[i].name));
        unbind(&reader->bindings, columns[i].field);
    }
    if (lists[0].at == NULL) {
        return FAIL(error, "line %lld: this run has only totals; run the benchmark again with %s",
                    (long long)reader->line,
                    value_member(run, "total_output_tokens_retokenized") != NULL
                        ? "--output-details"
                        : "--save-result --save-detailed");
    }
    const Bindings outer = reader->bindings;
    for (bool ended = false; bind_next(reader, lists, &ended, error); reader->bindings = outer) {
        if (ended || !reader_emit(reader, error)) {
            return ended;
        }
    }
    return false;
}

static bool expand(Reader *reader, const Value *run, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    const TraceFacts before = *facts;
    int64_t stated = -1;
    reader_bind(reader, run);
    reader_bind_next_run(reader, "run");
    reader->expects_times = reader_value(reader, FIELD_ARRIVAL) != NULL;
    const double rate_per_s = stated_rate_per_s(reader);
    if (!read_integer(reader, FIELD_STATED_OUTPUT, 0, INT64_MAX, &stated, error) ||
        !read_requests(reader, run, error)) {
        return false;
    }
    if (facts->requests > before.requests && !reader->expects_times) {
        const bool agrees = before.requests == 0 || before.stated_rate_per_s == rate_per_s;
        facts->stated_rate_per_s = agrees ? rate_per_s : 0;
    }
    if (stated >= 0 && stated != facts->output_tokens - before.output_tokens &&
        facts->filtered == before.filtered && facts->bad_rows == before.bad_rows) {
        reader_warn(reader, "A run's output_lens do not add up to its total_output_tokens.");
    }
    return true;
}

/* The latency is the first token's, and then the gap before each later chunk. */
static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    const Value *gaps = reader_value(reader, FIELD_CHUNK_GAPS);
    row->timed &= !row_failed(row) || row->arrival_ns != 0; /* it may never have started */
    if (gaps == NULL || row->observed.ttft_ns < 0) {
        return true;
    }
    row->observed.latency_ns = row->observed.ttft_ns;
    JsonItems items = json_items(&reader->scanners[LISTS], gaps);
    for (const Value *gap = NULL; (gap = json_next_item(&items)) != NULL;) {
        int64_t gap_ns = 0;
        reader->bindings.values[FIELD_CHUNK_GAPS] = gap;
        if (!read_duration(reader, FIELD_CHUNK_GAPS, &gap_ns, error)) {
            return false;
        }
        row->observed.latency_ns = MIN(row->observed.latency_ns + gap_ns, KVSIM_MAX_TIME_NS);
    }
    return true;
}

const Format format_vllm_bench = {
    .info = {"vllm-bench", "vllm bench serve --save-result --save-detailed (JSON)", true},
    .signature = "input_lens|total_input_tokens+total_output_tokens+completed",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .expand = expand,
    .adjust = adjust,
};

const Format format_sglang_bench = {
    .info = {"sglang-bench", "SGLang's bench_serving --output-details (JSON Lines)", false},
    .signature = "total_output_tokens_retokenized",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .expand = expand,
    .adjust = adjust,
};
