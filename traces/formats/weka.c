/* WEKA's agent traces: a JSON object for each conversation, with its sub-agents nested inside. */
#include "traces/reading/scalars.h"

#define FIELD_STATED_INPUT OWN_FIELD(0)

static const Column columns[] = {
    {FIELD_ARRIVAL, "t", SECONDS},
    {FIELD_PROMPT, "in", NO_UNIT},
    {FIELD_OUTPUT, "out", NO_UNIT},
    {FIELD_HASH_IDS, "hash_ids", NO_UNIT},
    {FIELD_HASH_BLOCK_SIZE, "block_size", NO_UNIT},
    {FIELD_TTFT, "ttft", SECONDS},
    {FIELD_LATENCY, "api_time", SECONDS},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_STATED_INPUT, "totals.combined_tokens.input", NO_UNIT},
};

typedef struct {
    uint64_t conversations, agents; /* so far */
    bool local_ids;
    bool relative_times; /* a sub-agent of this conversation has shown that they are */
    uint64_t session, top_session;
    int64_t start_ns; /* what the times of the agent being read count from */
} Weka;

static bool read_agent(Reader *reader, const Value *agent, int64_t start_ns, size_t depth,
                       KvsimError *error);

/* Older files time a sub-agent's requests from its own start, and so begin them at about 0. The
 * published corpora time them from the conversation's, and so begin at about `start_ns`. */
static bool times_count_from_conversation(Reader *reader, const Value *entry, int64_t start_ns,
                                          size_t depth)
{
    Weka *weka = reader_state(reader, sizeof(Weka));
    JsonItems entries = json_items(&reader->scanners[depth], value_member(entry, "requests"));
    const Value *first = weka->relative_times ? NULL : value_member(json_next_item(&entries), "t");
    Decimal decimal;
    int64_t first_ns = 0;
    if (first == NULL || !number_parse(first, false, &reader->numbers, &decimal) ||
        !decimal_scale(decimal, SECONDS, &first_ns)) {
        return false;
    }
    /* One of the two may be rounded to a second. */
    weka->relative_times = first_ns < start_ns - MIN(SECONDS, start_ns / 2);
    return !weka->relative_times && first_ns / 2 < start_ns;
}

static bool read_subagent(Reader *reader, const Value *entry, int64_t parent_ns, size_t depth,
                          KvsimError *error)
{
    int64_t start_ns = 0;
    int64_t day_first_ns = 0;
    if (depth == READER_SCANNERS) {
        return FAIL(error, "line %lld: sub-agents are nested deeper than the limit of %d",
                    (long long)reader->line, READER_SCANNERS - 1);
    }
    if (!read_instant(reader, FIELD_ARRIVAL, &start_ns, &day_first_ns, error)) {
        return reader_skip_bad_row(reader, error);
    }
    unbind(&reader->bindings, FIELD_ARRIVAL);
    start_ns += MIN(parent_ns, KVSIM_MAX_TIME_NS - start_ns);
    const bool absolute = times_count_from_conversation(reader, entry, start_ns, depth);
    if (absolute) {
        reader_note(reader, "Sub-agents' times count from the start of their conversation.");
    }
    return read_agent(reader, entry, absolute ? 0 : start_ns, depth, error);
}

static bool read_agent(Reader *reader, const Value *agent, int64_t start_ns, size_t depth,
                       KvsimError *error)
{
    Weka *weka = reader_state(reader, sizeof(Weka));
    const uint64_t session = ++weka->agents;
    weka->top_session = depth == 0 ? session : weka->top_session;
    reader_set_top_session(reader, session, weka->top_session);
    const Bindings outer = reader->bindings;
    JsonItems entries = json_items(&reader->scanners[depth], value_member(agent, "requests"));
    bool good = true;
    for (const Value *entry = NULL; good && (entry = json_next_item(&entries)) != NULL;) {
        weka->session = session;
        weka->start_ns = start_ns;
        reader_bind(reader, entry);
        good = value_is(value_member(entry, "type"), "subagent")
                   ? read_subagent(reader, entry, start_ns, depth + 1, error)
                   : reader_emit(reader, error);
        reader->bindings = outer;
    }
    return good;
}

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    Weka *weka = reader_state(reader, sizeof(Weka));
    TraceFacts *facts = &reader->trace->facts;
    const int64_t tokens_before = facts->written_prompt_tokens;
    weka->relative_times = false;
    weka->local_ids = !value_is(value_member(record, "hash_id_scope"), "global");
    facts->sessions_start_together = ++weka->conversations > 1;
    if (weka->conversations == 2 && weka->local_ids) {
        reader_note(reader, "Hash ids are local to a conversation, so the tools and system prompt "
                            "that real conversations share are not reused between them.");
    }
    reader_bind(reader, record);
    int64_t stated = -1;
    if (!read_integer(reader, FIELD_STATED_INPUT, 0, INT64_MAX, &stated, error) ||
        !read_agent(reader, record, 0, 0, error)) {
        return false;
    }
    if (stated >= 0 && stated != facts->written_prompt_tokens - tokens_before &&
        facts->filtered + facts->bad_rows == 0) {
        reader_warn(reader,
                    "A conversation's requests do not add up to its totals.combined_tokens.");
    }
    return true;
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    const Weka *weka = reader_state(reader, sizeof(Weka));
    if (row->arrival_ns > KVSIM_MAX_TIME_NS - weka->start_ns) {
        return field_fail(reader, FIELD_ARRIVAL, error, "is later than the limit of 100 years");
    }
    row->arrival_ns += weka->start_ns;
    row->session = weka->session;
    row->stands_alone = true;
    /* Lists are compared from the start, so changing the first id keeps conversations apart. */
    if (weka->local_ids && row->id_count > 0) {
        reader->ids.items[0] = hash_chain(weka->conversations, reader->ids.items[0]);
    }
    return true;
}

const Format format_weka = {
    .info = {"weka", "WEKA's agent traces (a JSON file, or a folder of them)", true},
    .signature = "block_size+requests",
    COLUMNS(columns),
    .has_whole_seconds = true,
    .hash_block_size = 64,
    .expand = expand,
    .adjust = adjust,
};
