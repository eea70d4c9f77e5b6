#include "traces/reading/remarks.h"

#include "traces/reading/scalars.h"

enum {
    LISTED_VALUES = 5
};

/* "1 row has" or "2 rows have". */
static const char *counted(Reader *reader, int64_t count, const char *one, const char *many)
{
    return text_format(reader->arena, "%lld %s", (long long)count, count == 1 ? one : many);
}

static void remark_on_rows(Reader *reader)
{
    const TraceFacts *facts = &reader->trace->facts;
    if (facts->bad_rows > 0) {
        reader_warn(reader, "%s skipped. The first: %s.",
                    counted(reader, facts->bad_rows, "bad row was", "bad rows were"),
                    reader->first_bad);
    }
    if (facts->failed > facts->rate_limited) {
        reader_warn(reader, "%s left out of the replay, of %lld in the trace.",
                    counted(reader, facts->failed - facts->rate_limited,
                            "failed request (no output) is", "failed requests (no output) are"),
                    (long long)facts->requests);
    }
    if (facts->rate_limited > 0) {
        reader_warn(reader,
                    "%s left out of the replay, of %lld in the trace. That is unserved demand: the "
                    "real load was higher than the one replayed.",
                    counted(reader, facts->rate_limited, "rate-limited request is",
                            "rate-limited requests are"),
                    (long long)facts->requests);
    }
    if (facts->gateway_hits > 0) {
        reader_note(reader, "%s answered from the gateway's own cache (cache_hit), and left out.",
                    counted(reader, facts->gateway_hits, "request was", "requests were"));
    }
    if (reader->census.unstreamed > 0) {
        reader_note(reader, "%s not streamed, so only the latency was measured, and no TTFT.",
                    counted(reader, reader->census.unstreamed, "reply was", "replies were"));
    }
    if (facts->filtered > 0) {
        reader_note(reader, "--where keeps %lld of %lld requests.", (long long)facts->requests,
                    (long long)facts->requests + facts->filtered);
    }
}

static void remark_on_times(Reader *reader, const OrderCounts *order)
{
    const TraceFacts *facts = &reader->trace->facts;
    if (facts->has_times && order->orphans > 0) {
        reader_warn(reader,
                    "%s no arrival time and no earlier turn to wait for; the time of the row above "
                    "is used.",
                    counted(reader, order->orphans, "request has", "requests have"));
    }
    if (reader->census.idle_pauses > 0) {
        reader_warn(reader, "%s a think time but no session, so it is ignored.",
                    counted(reader, reader->census.idle_pauses, "row has", "rows have"));
    }
    if (order->branches > 0) {
        reader_warn(
            reader,
            "%s for a request that another also waits for. Each starts at its own time if it "
            "has one, and otherwise after the other, not beside it.",
            counted(reader, order->branches, "request waits", "requests wait"));
    }
    if (facts->origin_ns == 0 && facts->last_arrival_ns > 10 * EPOCH_FROM_NS) {
        reader_warn(
            reader,
            "The arrivals span %.0f years. Check --time-unit, and look for rows whose time is 0.",
            ns_to_s(facts->last_arrival_ns) / (365.25 * 86400));
    }
}

static void remark_on_mixture(Reader *reader, Field label, const char *what)
{
    const TraceFacts *facts = &reader->trace->facts;
    const int64_t count = reader->census.label_values[label - FIELD_MODEL];
    Text list = {.arena = reader->arena};
    const TraceCohort *largest = NULL;
    for (size_t i = 0, listed = 0; i < facts->cohorts.count; i++) {
        const TraceCohort *cohort = &facts->cohorts.items[i];
        if (reader->census.cohort_fields.items[i] != label) {
            continue;
        }
        largest = largest == NULL || cohort->requests > largest->requests ? cohort : largest;
        if (listed++ < LISTED_VALUES) {
            text_add(&list, "%s%s: %lld", listed > 1 ? ", " : "", cohort->value,
                     (long long)cohort->requests);
        }
    }
    if (count > 1 && largest != NULL) {
        reader_warn(reader,
                    "The trace mixes the requests of %lld %s (%s%s), which are replayed as one. "
                    "Select one with --where %s=VALUE.",
                    (long long)count, what, list.bytes, count > LISTED_VALUES ? ", ..." : "",
                    label == FIELD_MODEL ? "model" : "run");
    }
}

static void remark_on_turns(Reader *reader, const IdentityCounts *identity)
{
    const TraceFacts *facts = &reader->trace->facts;
    const Census *census = &reader->census;
    const char *ground = census->same_start + census->other_start > 0 ? "hash ids" : "lengths";
    if (reader->format->may_hold_increments && reader->options->turns == TRACE_TURNS_AUTO &&
        (facts->identity & TRACE_CONVERSATIONS)) {
        reader_note(
            reader,
            "Going by their %s, later turns are read as %s; --turns %s reads them the other way.",
            ground,
            facts->increments ? "increments to all earlier input and output" : "whole prompts",
            facts->increments ? "whole" : "increments");
    } else if (facts->increments) {
        reader_note(reader, "Later turns are read as increments to all earlier input and output.");
    }
    if (identity->shortened_turns > 0) {
        reader_note(
            reader,
            "%s not hold all of the turn before, so reuse stops at what is known to be shared.",
            counted(reader, identity->shortened_turns, "turn does", "turns do"));
    }
    if (facts->names_outputs) {
        reader_note(reader,
                    "A later prompt can reuse an earlier request's output, as well as its prompt.");
    } else if (facts->identity & (TRACE_HASH_IDS | TRACE_TOKEN_IDS)) {
        reader_note(reader, "The trace hashes only prompts, so generated tokens are never reused.");
    }
}

static void remark_on_ids(Reader *reader, const IdentityCounts *identity)
{
    if (identity->too_few_ids > 0) {
        reader_warn(reader,
                    "%s too few hash ids; the uncovered tail of each prompt is taken as unique.",
                    counted(reader, identity->too_few_ids, "row has", "rows have"));
    }
    if (identity->too_many_ids > 0) {
        reader_warn(reader,
                    "%s more hash ids than the prompt has blocks; the rest are ignored. Check the "
                    "hash block size.",
                    counted(reader, identity->too_many_ids, "row has", "rows have"));
    }
}

void add_remarks(Reader *reader, const OrderCounts *order, const IdentityCounts *identity)
{
    remark_on_rows(reader);
    remark_on_times(reader, order);
    remark_on_mixture(reader, FIELD_MODEL, "models");
    remark_on_mixture(reader, FIELD_RUN, "benchmark runs");
    remark_on_turns(reader, identity);
    remark_on_ids(reader, identity);
}
