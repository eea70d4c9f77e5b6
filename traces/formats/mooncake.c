/* Mooncake's JSON Lines, with the conversations that AIPerf and Dynamo add to it. */
#include "traces/reading/scalars.h"

#define FIELD_TOOL_WAIT OWN_FIELD(0)
#define FIELD_REQUEST_ID OWN_FIELD(1)
#define FIELD_WAIT_FOR OWN_FIELD(2)

static const Column columns[] = {
    {FIELD_ARRIVAL, "timestamp", MILLISECONDS},
    {FIELD_ARRIVAL, "created_time", MILLISECONDS},
    {FIELD_PROMPT, "input_length", NO_UNIT},
    {FIELD_OUTPUT, "output_length", NO_UNIT},
    {FIELD_HASH_IDS, "hash_ids", NO_UNIT},
    {FIELD_HASH_BLOCK_SIZE, "hash_block_size", NO_UNIT},
    {FIELD_SESSION, "session_id", NO_UNIT},
    {FIELD_THINK, "delay", MILLISECONDS},
    {FIELD_THINK, "delay_ms", MILLISECONDS},
    {FIELD_PRIORITY, "priority", NO_UNIT},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_TOOL_WAIT, "tool_wait_ms", MILLISECONDS},
    {FIELD_REQUEST_ID, "request_id", NO_UNIT},
    {FIELD_WAIT_FOR, "wait_for", NO_UNIT},
};

/* A request can wait for one other: the last that `wait_for` lists. */
static bool read_dependency(Reader *reader, Row *row)
{
    JsonItems items = json_items(&reader->scanners[0], reader_value(reader, FIELD_WAIT_FOR));
    int count = 0;
    for (const Value *item = NULL; (item = json_next_item(&items)) != NULL; count++) {
        value_trimmed(item, &reader->text);
        row->waits_for = trace_name_id(reader->text.bytes, reader->text.length);
    }
    if (count > 1) {
        reader_warn(reader,
                    "A request that waits for several others waits here for the last listed.");
    }
    return count > 0;
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    int64_t tool_wait_ns = 0;
    if (!read_duration(reader, FIELD_TOOL_WAIT, &tool_wait_ns, error)) {
        return false;
    }
    row->think_ns = MIN(row->think_ns + tool_wait_ns, KVSIM_MAX_TIME_NS);
    row->name = read_name(reader, FIELD_REQUEST_ID);
    if (reader_value(reader, FIELD_WAIT_FOR) != NULL) {
        row->waits = read_dependency(reader, row) || (row->waits && !row->timed);
    }
    return true;
}

const Format format_mooncake = {
    .info = {"mooncake", "Mooncake, with AIPerf's and Dynamo's conversations (JSON Lines)", true},
    .signature = "input_length",
    COLUMNS(columns),
    .hash_block_size = 512,
    .may_hold_increments = true,
    .high_priority_first = true,
    .adjust = adjust,
};
