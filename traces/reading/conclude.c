#include "traces/reading/conclude.h"

#include <stdlib.h>

#include "traces/order.h"
#include "traces/reading/remarks.h"
#include "traces/reading/scalars.h"

static bool check_names_were_found(const Reader *reader, KvsimError *error)
{
    const Columns *columns = &reader->columns;
    for (size_t i = 0; i < columns->all.count && reader->next_id > 0; i++) {
        const Column *column = &columns->all.items[i];
        const bool filter = column->field >= FIELD_FILTER;
        if ((filter || i < columns->user_count) &&
            !(reader->fields_seen & FIELD_BIT(column->field))) {
            return FAIL(error, "no row has a value for %s, which %s names", column->name,
                        filter ? "--where" : "--columns");
        }
    }
    return true;
}

static bool check_rows(const Reader *reader, KvsimError *error)
{
    const TraceFacts *facts = &reader->trace->facts;
    if (facts->requests > 0) {
        return true;
    }
    if (facts->bad_rows > 0) {
        return FAIL(error, "every row is bad; the first is %s", reader->first_bad);
    }
    return facts->filtered > 0 ? FAIL(error,
                                      "--where keeps none of its %lld requests; `kvsim trace "
                                      "stats` lists its models and runs",
                                      (long long)facts->filtered)
                               : FAIL(error, "line %lld: the file ends without a request",
                                      (long long)MAX(reader->line, 1));
}

/* The power of two that explains most rows' count of ids, or 0 if none explains half. */
static int32_t likeliest_block_size(const Tally *tally)
{
    int64_t most_rows = tally->unsized_rows / 2;
    int32_t block_size = 0;
    for (int choice = 0; choice < 2 * HASH_SIZE_CHOICES; choice++) {
        const int shift = choice % HASH_SIZE_CHOICES;
        const int64_t rows = (choice == shift ? tally->rounded_up : tally->rounded_down)[shift];
        block_size = rows > most_rows ? 1 << shift : block_size;
        most_rows = MAX(most_rows, rows);
    }
    return block_size;
}

static bool settle_block_size(Reader *reader, KvsimError *error)
{
    const Tally *tally = &reader->tally;
    const int32_t usual = reader->format->hash_block_size;
    int32_t size = reader->options->hash_block_size;
    if (tally->unsized_rows == 0 && size != 0) {
        return FAIL(error, "--hash-block-size has no effect: %s",
                    tally->stated_block_size != 0 ? "the file states its own"
                                                  : "there are no hash ids");
    }
    if (tally->unsized_rows > 0 && size == 0) {
        size = 10 * tally->near_usual_size >= 9 * tally->unsized_rows ? usual
                                                                      : likeliest_block_size(tally);
        size = size == 0 && 2 * tally->near_usual_size >= tally->unsized_rows ? usual : size;
        if (size == 0) {
            return FAIL(error, "the counts of hash ids fit no usual block size; give "
                               "--hash-block-size, the tokens that each id stands for");
        }
        if (size != usual) {
            reader_note(reader,
                        "Each hash id is taken to stand for %d tokens, going by their "
                        "counts; --hash-block-size sets another size.",
                        size);
        }
    }
    const int32_t stated = tally->stated_block_size;
    reader->trace->rules.hash_block_size = size;
    reader->trace->facts.hash_block_size =
        stated == 0 ? size : (stated > 0 && (size == 0 || size == stated) ? stated : 0);
    return true;
}

static void settle_turns(Reader *reader)
{
    const Tally *tally = &reader->tally;
    IdentityRules *rules = &reader->trace->rules;
    const bool ids_tell = tally->same_start + tally->other_start > 0;
    const bool likely =
        ids_tell ? tally->other_start > tally->same_start : tally->shrunk > tally->grown;
    rules->increments = reader->options->turns == TRACE_TURNS_AUTO
                            ? likely || reader->increments
                            : reader->options->turns == TRACE_TURNS_INCREMENTS;
    rules->hashed_turns_extend = reader->format->may_hold_increments;
}

static int compare_keys(const void *first, const void *second)
{
    const MapSlot *a = first;
    const MapSlot *b = second;
    return a->used != b->used ? b->used - a->used : (a->key > b->key) - (a->key < b->key);
}

/* Named replicas are numbered by their names, so that the order of rows does not matter. */
static void number_replicas(Reader *reader)
{
    Map *names = &reader->replicas;
    if (names->count == 0) {
        return;
    }
    qsort(names->slots, names->capacity, sizeof(MapSlot), compare_keys);
    int32_t *numbers = ARENA_ARRAY(reader->trace_arena, int32_t, names->count);
    for (size_t i = 0; i < names->count; i++) {
        numbers[names->slots[i].value.number - 1] = (int32_t)i;
    }
    reader->trace->replica_numbers = numbers;
    reader_note(reader, "The trace names %zu replica%s, numbered here from 0.", names->count,
                names->count == 1 ? "" : "s");
}

static bool settle_order(Reader *reader, OrderCounts *counts, KvsimError *error)
{
    const bool day_first =
        reader->first_ambiguous_date != NULL && reader->date_order == TRACE_DATES_DAY_FIRST;
    Store *store = &reader->trace->store;
    if (!reader->tally.needs_ordering && !day_first) {
        *store = reader->store;
        return true;
    }
    *store = (Store){.arena = reader->trace_arena};
    const bool done = order_rows(&reader->store, day_first, store, counts, error);
    arena_destroy(reader->store.arena);
    return done;
}

/* The first row that has a time of its own. Failed rows above it have none. */
static bool settle_origin(Reader *reader, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    StoreCursor cursor = {.arena = reader->arena, .store = &reader->trace->store};
    Row row = ROW_EMPTY;
    KvsimNext next = KVSIM_NEXT_REQUEST;
    while (next == KVSIM_NEXT_REQUEST && facts->has_times && (!row.timed || row.follows)) {
        next = store_next(&cursor, &row, error);
    }
    const bool shifted =
        reader->format->arbitrary_origin || row.arrival_ns < 0 || row.arrival_ns >= EPOCH_FROM_NS;
    facts->origin_ns = shifted ? row.arrival_ns : 0;
    return next != KVSIM_NEXT_ERROR;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static uint64_t add_to_checksum(uint64_t checksum, const KvsimRequest *request)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sum = (uint64_t)(request->follows ? ~request->think_ns : request->arrival_ns);
    sum =
        hash_chain(sum, (uint64_t)request->prompt_tokens << 32 | (uint32_t)request->output_tokens);
    sum = hash_chain(sum, (uint64_t)request->priority << 32 | (uint32_t)request->replica);
    sum = (sum + request->session) * odd + request->adapter;
    sum = sum * odd + ((uint64_t)request->max_tokens << 1 | request->warmup);
    for (int32_t i = 0; i < request->segment_count; i++) {
        sum = (sum + request->segments[i].id) * odd + (uint64_t)request->segments[i].end_token;
    }
    return hash_chain(checksum, sum);
}

static void note_arrival(TraceFacts *facts, int64_t arrival_ns, bool first)
{
    const int64_t gap_ns = arrival_ns - facts->last_arrival_ns;
    facts->last_arrival_ns = arrival_ns;
    if (first) {
        facts->first_arrival_ns = arrival_ns;
    } else if (gap_ns == 0) {
        facts->tied_arrivals += facts->has_times;
    } else if (facts->time_step_ns != 1) {
        facts->time_step_ns = common_divisor(gap_ns, facts->time_step_ns);
    }
}

/* Replays the trace once, for the facts that depend on order or on identity. */
static bool survey(Reader *reader, IdentityCounts *counts, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    Replay *replay = replay_start(reader->arena, reader->trace);
    KvsimRequest request;
    KvsimNext next = KVSIM_NEXT_END;
    for (bool first = true; (next = replay_next(replay, &request, error)) == KVSIM_NEXT_REQUEST;
         first = false) {
        if (!request.follows) {
            note_arrival(facts, request.arrival_ns, first);
        }
        facts->followers += request.follows;
        facts->observed += request.has_observed;
        facts->has_replicas |= request.replica >= 0;
        facts->prompt_tokens += request.prompt_tokens;
        if (request.has_observed && request.observed.cached_tokens >= 0) {
            facts->logged_cached_tokens +=
                MIN(request.observed.cached_tokens, request.prompt_tokens);
            facts->logged_prompt_tokens += request.prompt_tokens;
        }
        facts->checksum = add_to_checksum(facts->checksum, &request);
    }
    *counts = replay->identity.counts;
    facts->identity |=
        counts->extended_turns + counts->shortened_turns > 0 ? TRACE_CONVERSATIONS : 0;
    facts->names_outputs |= counts->extended_turns > 0;
    facts->increments = reader->trace->rules.increments && counts->extended_turns > 0;
    return next == KVSIM_NEXT_END &&
           (facts->last_arrival_ns <= KVSIM_MAX_TIME_NS ||
            FAIL(error, "its arrivals span more than the limit of 100 years; check --time-unit"));
}

bool conclude_trace(Reader *reader, KvsimError *error)
{
    OrderCounts order = {0};
    IdentityCounts identity = {0};
    reader->trace->facts.has_times = reader->tally.timed_rows > 0;
    settle_turns(reader);
    number_replicas(reader);
    if (!check_names_were_found(reader, error) || !check_rows(reader, error) ||
        !settle_block_size(reader, error) || !settle_order(reader, &order, error) ||
        !settle_origin(reader, error) || !survey(reader, &identity, error)) {
        return false;
    }
    if (reader->options->turns == TRACE_TURNS_INCREMENTS && identity.extended_turns == 0) {
        return FAIL(error, "--turns increments has no effect: no session has a second turn");
    }
    add_remarks(reader, &order, &identity);
    return true;
}
