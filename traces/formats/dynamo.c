/* NVIDIA Dynamo's request traces: events, of which those that end a request are kept. */
#include "traces/reading/scalars.h"

#define FIELD_DECODE_RANK OWN_FIELD(0)
#define FIELD_PARENT OWN_FIELD(1)

static const Column columns[] = {
    {FIELD_ARRIVAL, "request.request_received_ms", MILLISECONDS},
    {FIELD_PROMPT, "request.replay.input_length", NO_UNIT},
    {FIELD_PROMPT, "request.input_tokens", NO_UNIT},
    {FIELD_OUTPUT, "request.output_tokens", NO_UNIT},
    {FIELD_HASH_IDS, "request.replay.input_sequence_hashes", NO_UNIT},
    {FIELD_HASH_BLOCK_SIZE, "request.replay.trace_block_size", NO_UNIT},
    {FIELD_SESSION, "agent_context.session_id", NO_UNIT},
    /* The worker that computes the prompt is the one whose cache is searched. */
    {FIELD_REPLICA, "request.worker.prefill_worker_id", NO_UNIT},
    {FIELD_REPLICA, "request.worker.decode_worker_id", NO_UNIT},
    {FIELD_RANK, "request.worker.prefill_dp_rank", NO_UNIT},
    {FIELD_DECODE_RANK, "request.worker.decode_dp_rank", NO_UNIT},
    {FIELD_PARENT, "agent_context.parent_session_id", NO_UNIT},
    {FIELD_TTFT, "request.ttft_ms", MILLISECONDS},
    {FIELD_LATENCY, "request.total_time_ms", MILLISECONDS},
    {FIELD_CACHED_TOKENS, "request.cached_tokens", NO_UNIT},
    {FIELD_MODEL, "request.model", NO_UNIT},
    {FIELD_STATUS, "request.status", NO_UNIT},
};

/* The decoder's rank stands in where no prefiller is named. */
static void choose_rank(Reader *reader, const Value *event)
{
    const Value *worker = value_member(value_member(event, "request"), "worker");
    const Value *prefiller = value_member(worker, "prefill_worker_id");
    const Value *rank = reader_value(reader, FIELD_DECODE_RANK);
    if (rank != NULL && (prefiller == NULL || value_is_absent(prefiller))) {
        reader_bind_as(reader, "request.worker.prefill_dp_rank", rank);
    }
    if (reader->columns.mapped & FIELD_BIT(FIELD_REPLICA)) {
        unbind(&reader->bindings, FIELD_RANK);
    }
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    (void)error;
    const uint64_t parent = read_name(reader, FIELD_PARENT);
    if (parent != 0 && row->session != 0) {
        reader_set_top_session(reader, row->session, trace_conversation_of(reader->trace, parent));
    }
    return true;
}

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    const Value *wrapped = value_member(record, "event");
    const Value *event = wrapped != NULL && wrapped->kind == VALUE_OBJECT ? wrapped : record;
    const Value *type = value_member(event, "event_type");
    if (type != NULL && !value_is(type, "request_end")) {
        return true;
    }
    reader_bind(reader, event);
    choose_rank(reader, event);
    /* A stream that was dropped before its first token has no count of output. */
    const Value dropped = value_of_text("cancelled");
    if (reader_value(reader, FIELD_OUTPUT) == NULL && reader_value(reader, FIELD_STATUS) == NULL) {
        reader_bind_as(reader, "request.status", &dropped);
    }
    return reader_emit(reader, error);
}

const Format format_dynamo = {
    .info = {"dynamo", "NVIDIA Dynamo's request traces (JSON Lines, or a folder of shards)", false},
    .signature = "request.request_received_ms|event.request.request_received_ms",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .names_replicas = true,
    .expand = expand,
    .adjust = adjust,
};
