/* LLMServingSim's workloads: flat rows, and agents whose calls each wait for a tool. */
#include "traces/reading/scalars.h"

#define FIELD_TOOL_TIME OWN_FIELD(0)

static const Column columns[] = {
    {FIELD_ARRIVAL, "arrival_time_ns", NANOSECONDS},
    {FIELD_PROMPT, "input_toks", NO_UNIT},
    {FIELD_OUTPUT, "output_toks", NO_UNIT},
    {FIELD_PROMPT_TOKEN_IDS, "input_tok_ids", NO_UNIT},
    {FIELD_OUTPUT_TOKEN_IDS, "output_tok_ids", NO_UNIT},
    {FIELD_SESSION, "session_id", NO_UNIT},
    {FIELD_TOOL_TIME, "tool_duration_ns", NANOSECONDS},
};

typedef struct {
    bool has_earlier_call;
    int64_t tool_ns; /* after that call */
} Agent;

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    Agent *agent = reader_state(reader, sizeof(Agent));
    const Value *calls = value_member(record, "sub_requests");
    *agent = (Agent){0};
    reader_bind(reader, record);
    return calls == NULL || calls->kind != VALUE_LIST
               ? reader_emit(reader, error)
               : reader_emit_each(reader, &reader->scanners[0], calls, error);
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    Agent *agent = reader_state(reader, sizeof(Agent));
    int64_t tool_ns = 0;
    if (!read_duration(reader, FIELD_TOOL_TIME, &tool_ns, error)) {
        return false;
    }
    row->follows = agent->has_earlier_call;
    row->think_ns = agent->tool_ns;
    *agent = (Agent){.has_earlier_call = reader->record != NULL, .tool_ns = tool_ns};
    return true;
}

const Format format_llmservingsim = {
    .info = {"llmservingsim", "LLMServingSim's flat and agentic workloads (JSON Lines)", true},
    .signature = "input_toks|sub_requests",
    COLUMNS(columns),
    .may_be_csv = true,
    .expand = expand,
    .adjust = adjust,
};
