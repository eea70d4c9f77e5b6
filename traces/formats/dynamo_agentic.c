/* Dynamo's agentic Mooncake, version 2: a header, and then a graph of requests for each play.
 *
 * A request is ready at `not_before_ms`, or once each dependency's delay has passed. kvsim lets a
 * request wait for one other, so the rest of the graph is played out here, with the recorded or
 * estimated time of each reply. */
#include "traces/reading/scalars.h"
#include "traces/source.h"

#define FIELD_REQUEST_ID OWN_FIELD(0)
#define FIELD_PLAY OWN_FIELD(1)
#define FIELD_DEPENDENCIES OWN_FIELD(2)
#define FIELD_DELAY OWN_FIELD(3)

static const Column columns[] = {
    {FIELD_ARRIVAL, "not_before_ms", MILLISECONDS},
    {FIELD_PROMPT, "input_length", NO_UNIT},
    {FIELD_PROMPT, "input_tokens", NO_UNIT},
    {FIELD_OUTPUT, "output_length", NO_UNIT},
    {FIELD_OUTPUT, "output_tokens", NO_UNIT},
    {FIELD_HASH_IDS, "hash_ids", NO_UNIT},
    {FIELD_HASH_BLOCK_SIZE, "block_size", NO_UNIT},
    {FIELD_SESSION, "session_id", NO_UNIT},
    {FIELD_LATENCY, "recorded_api_time_ms", MILLISECONDS},
    {FIELD_PRIORITY, "priority", NO_UNIT},
    {FIELD_MODEL, "model", NO_UNIT},
    {FIELD_REQUEST_ID, "request_id", NO_UNIT},
    {FIELD_PLAY, "play_id", NO_UNIT},
    {FIELD_DEPENDENCIES, "dependencies", NO_UNIT},
    {FIELD_DELAY, "dependencies.delay_ms", MILLISECONDS},
};

typedef struct {
    int64_t start_ns, end_ns;
} Played;

typedef struct {
    uint64_t headers; /* so far: ids are local to the rows under each */
    int32_t block_size;
    Map played;       /* by request */
    Map top_sessions; /* by play */
} Agentic;

static bool read_header(Reader *reader, const Value *record, KvsimError *error)
{
    Agentic *agentic = reader_state(reader, sizeof(Agentic));
    int64_t block_size = 0;
    if (!value_is(value_member(record, "version"), "2")) {
        return FAIL(error, "line %lld: kvsim reads only version 2 of dynamo.agentic_mooncake",
                    (long long)reader->line);
    }
    if (!read_integer(reader, FIELD_HASH_BLOCK_SIZE, 1, KVSIM_MAX_TOKENS, &block_size, error)) {
        return false;
    }
    agentic->headers++;
    agentic->block_size = (int32_t)block_size;
    return true;
}

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    reader_bind(reader, record);
    return value_member(record, "schema") != NULL ? read_header(reader, record, error)
                                                  : reader_emit(reader, error);
}

/* Names may recur under another header. */
static uint64_t local_name(const Agentic *agentic, uint64_t name)
{
    return agentic->headers > 1 && name != 0 ? hash_chain(agentic->headers, name) : name;
}

/* Moves the row's arrival past one dependency, and has it wait for its session's turn before, or
 * else for the last reply that it needs. `awaited_end_ns` is when that ends. */
static bool add_dependency(Reader *reader, const Value *edge, Row *row, int64_t *awaited_end_ns,
                           KvsimError *error)
{
    const Agentic *agentic = reader_state(reader, sizeof(Agentic));
    const Value *id = value_member(edge, "request_id");
    const Value *delay = value_member(edge, "delay_ms");
    int64_t delay_ns = 0;
    if (id == NULL || delay == NULL) {
        return field_fail(reader, FIELD_DEPENDENCIES, error, "needs request_id and delay_ms");
    }
    reader_bind_as(reader, "dependencies.delay_ms", delay);
    if (!read_duration(reader, FIELD_DELAY, &delay_ns, error)) {
        return false;
    }
    value_trimmed(id, &reader->text);
    const uint64_t name =
        local_name(agentic, trace_name_id(reader->text.bytes, reader->text.length));
    const MapValue *found = map_find(&agentic->played, name);
    if (found == NULL) {
        reader_warn(reader,
                    "A request depends on one that is not above it in the file, and does "
                    "not wait for it. Sort the rows so that each follows its dependencies.");
        return true;
    }
    const Played *played = found->pointer;
    const bool on_dispatch = value_is(value_member(edge, "trigger"), "dispatch");
    const Value *relation = value_member(edge, "relation");
    row->arrival_ns =
        MAX(row->arrival_ns, time_after(on_dispatch ? played->start_ns : played->end_ns, delay_ns));
    if (!on_dispatch && !value_is(relation, "spawn") &&
        (!row->waits || value_is(relation, "sequence"))) {
        row->waits = true;
        row->waits_for = name;
        *awaited_end_ns = played->end_ns;
    }
    return true;
}

static bool read_dependencies(Reader *reader, Row *row, KvsimError *error)
{
    JsonItems edges = json_items(&reader->scanners[0], reader_value(reader, FIELD_DEPENDENCIES));
    int64_t awaited_end_ns = 0;
    int count = 0;
    for (const Value *edge = NULL; (edge = json_next_item(&edges)) != NULL; count++) {
        unbind(&reader->bindings, FIELD_DELAY);
        if (!add_dependency(reader, edge, row, &awaited_end_ns, error)) {
            return false;
        }
    }
    row->think_ns = row->waits ? row->arrival_ns - awaited_end_ns : 0;
    if (count > row->waits) {
        reader_note(reader, "Sub-agents start, and are waited for, at recorded or estimated times. "
                            "Only an agent's own turns wait for the simulated replies.");
    }
    return true;
}

static bool adjust(Reader *reader, Row *row, KvsimError *error)
{
    Agentic *agentic = reader_state(reader, sizeof(Agentic));
    if (!read_dependencies(reader, row, error)) {
        return false;
    }
    row->name = local_name(agentic, read_name(reader, FIELD_REQUEST_ID));
    row->session = local_name(agentic, row->session);
    row->stands_alone = true;
    row->hash_block_size = agentic->block_size;
    if (row->id_count > 0 && agentic->headers > 1) {
        reader->ids.items[0] = hash_chain(agentic->headers, reader->ids.items[0]);
    }
    Played *played = ARENA_NEW(reader->arena, Played);
    played->start_ns = row->arrival_ns;
    played->end_ns =
        time_after(row->arrival_ns, row->observed.latency_ns >= 0
                                        ? row->observed.latency_ns
                                        : row->output_tokens * ESTIMATED_NS_PER_OUTPUT_TOKEN);
    map_put(reader->arena, &agentic->played, row->name)->pointer = played;

    const uint64_t play = local_name(agentic, read_name(reader, FIELD_PLAY));
    MapValue *top = map_put(reader->arena, &agentic->top_sessions, play);
    top->number = top->number != 0 && play != 0 ? top->number : (int64_t)row->session;
    reader_set_top_session(reader, row->session, (uint64_t)top->number);
    return true;
}

const Format format_dynamo_agentic = {
    .info = {"dynamo-agentic", "Dynamo's agentic Mooncake, version 2 (JSON Lines)", false},
    .signature = "not_before_ms+play_id",
    COLUMNS(columns),
    .hash_block_size = 64,
    .high_priority_first = true,
    .expand = expand,
    .adjust = adjust,
};
