#include "traces/reading/conclude.h"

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
    if (facts->gateway_hits > 0) {
        return FAIL(error, "the gateway answered every request from its own cache");
    }
    return facts->filtered > 0 ? FAIL(error,
                                      "--where keeps none of its %lld requests; `kvsim trace "
                                      "stats` lists its models and runs",
                                      (long long)facts->filtered)
                               : FAIL(error, "line %lld: the file ends without a request",
                                      (long long)MAX(reader->line, 1));
}

/* Commas mark thousands too often for a guess to stand, except between semicolons. */
static bool check_decimal_mark(Reader *reader, KvsimError *error)
{
    const NumberStyle *style = &reader->numbers;
    if (style->mark != 0 || style->guess != ',') {
        return true;
    }
    reader_note(
        reader,
        "The comma is taken as the decimal mark; --decimal-mark point reads 1,234 as thousands.");
    return style->separator == ';' ||
           FAIL(error,
                "line %lld: a number such as 1,234 is ambiguous, and no other shows the "
                "decimal mark; give --decimal-mark point or comma",
                (long long)reader->first_guess_line);
}

/* The power of two that explains most rows' count of ids, or 0 if none explains half. */
static int32_t likeliest_block_size(const Census *census)
{
    int64_t max_rows = census->unsized_rows / 2;
    int32_t block_size = 0;
    for (int choice = 0; choice < 2 * HASH_SIZE_CHOICES; choice++) {
        const int shift = choice % HASH_SIZE_CHOICES;
        const int64_t rows = (choice == shift ? census->rounded_up : census->rounded_down)[shift];
        block_size = rows > max_rows ? 1 << shift : block_size;
        max_rows = MAX(max_rows, rows);
    }
    return block_size;
}

/* The format's usual size wins if nine rows in ten are near it, or half are and no other fits. */
static int32_t block_size_from_counts(const Census *census, int32_t usual)
{
    const int32_t size = 10 * census->near_usual_size >= 9 * census->unsized_rows
                             ? usual
                             : likeliest_block_size(census);
    return size == 0 && 2 * census->near_usual_size >= census->unsized_rows ? usual : size;
}

static bool settle_block_size(Reader *reader, KvsimError *error)
{
    const Census *census = &reader->census;
    const int32_t usual = reader->format->hash_block_size;
    int32_t size = reader->options->hash_block_size;
    if (census->unsized_rows == 0 && size != 0) {
        return FAIL(error, "--hash-block-size has no effect: %s",
                    census->stated_block_size != 0 ? "the file states its own"
                                                   : "there are no hash ids");
    }
    if (census->unsized_rows > 0 && size == 0) {
        size = block_size_from_counts(census, usual);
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
    const int32_t stated = census->stated_block_size;
    reader->trace->rules.hash_block_size = size;
    reader->trace->facts.hash_block_size =
        stated == 0 ? size : (stated > 0 && (size == 0 || size == stated) ? stated : 0);
    return true;
}

static void settle_turns(Reader *reader)
{
    const Census *census = &reader->census;
    IdentityRules *rules = &reader->trace->rules;
    const bool ids_tell = census->same_start + census->other_start > 0;
    const bool likely =
        ids_tell ? census->other_start > census->same_start : census->shrunk > census->grown;
    rules->increments = reader->options->turns == TRACE_TURNS_AUTO
                            ? likely || reader->increments
                            : reader->options->turns == TRACE_TURNS_INCREMENTS;
    rules->hashed_turns_extend = reader->format->may_hold_increments;
}

/* Sorting spoils what was surveyed while the rows were read. */
static bool survey_again(Reader *reader, KvsimError *error)
{
    StoreCursor cursor = {.arena = reader->arena, .store = &reader->trace->store};
    Row row;
    KvsimNext next = KVSIM_NEXT_END;
    reader->census.survey = (Survey){0};
    while ((next = store_next(&cursor, &row, error)) == KVSIM_NEXT_REQUEST) {
        survey_row(&reader->census.survey, &row);
    }
    return next == KVSIM_NEXT_END;
}

static bool settle_order(Reader *reader, OrderCounts *counts, KvsimError *error)
{
    const bool day_first =
        reader->first_ambiguous_date != NULL && reader->date_order == TRACE_DATES_DAY_FIRST;
    Store *store = &reader->trace->store;
    if (!reader->census.needs_ordering && !day_first) {
        *store = reader->store;
        return true;
    }
    *store = (Store){.arena = reader->trace_arena};
    const bool done = order_rows(&reader->store, day_first, store, counts, error);
    arena_destroy(reader->store.arena);
    return done && survey_again(reader, error);
}

static bool settle_times(Reader *reader, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    const Survey *survey = &reader->census.survey;
    const bool shifted = reader->format->arbitrary_origin || survey->first_ns < 0 ||
                         survey->first_ns >= EPOCH_FROM_NS;
    facts->has_times = survey->timed_rows > 0;
    facts->origin_ns = shifted ? survey->first_ns : 0;
    facts->first_arrival_ns = survey->first_ns - facts->origin_ns;
    facts->last_arrival_ns = survey->last_ns - facts->origin_ns;
    facts->time_step_ns = survey->step_ns;
    facts->coarse_step_ns = survey_coarse_step_ns(survey);
    facts->tied_arrivals = survey->tied_rows;
    facts->followers = survey->followers;
    return facts->last_arrival_ns <= KVSIM_MAX_TIME_NS ||
           FAIL(error, "its arrivals span more than the limit of 100 years; check --time-unit");
}

/* Whether the rows as written say all: none is a turn, and every count of hash ids fits. */
static bool identity_is_plain(const Reader *reader)
{
    const Census *census = &reader->census;
    bool fits = census->unsized_rows == 0;
    for (int shift = 0; shift < HASH_SIZE_CHOICES; shift++) {
        fits |= reader->trace->rules.hash_block_size == 1 << shift &&
                census->rounded_up[shift] == census->unsized_rows;
    }
    return fits && !census->has_turns && census->stated_block_size == 0;
}

/* Replays the trace once, to count what becomes of its turns and its ids. */
static bool count_identity(Reader *reader, IdentityCounts *counts, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    TraceCursor *cursor = trace_cursor_create(reader->arena, reader->trace);
    KvsimRequest request;
    KvsimNext next = KVSIM_NEXT_END;
    facts->prompt_tokens = facts->failed = 0; /* an empty increment still has a prompt */
    facts->logged_prompt_tokens = facts->logged_cached_tokens = 0;
    while ((next = trace_cursor_next(cursor, &request, error)) == KVSIM_NEXT_REQUEST) {
        facts->prompt_tokens += request.prompt_tokens;
        facts->failed += request.prompt_tokens == 0 || request.output_tokens == 0;
        census_add_cached_tokens(facts, request.observed.cached_tokens, request.prompt_tokens);
    }
    *counts = cursor->identity.counts;
    return next == KVSIM_NEXT_END;
}

static bool settle_identity(Reader *reader, IdentityCounts *counts, KvsimError *error)
{
    TraceFacts *facts = &reader->trace->facts;
    const IdentityRules *rules = &reader->trace->rules;
    facts->prompt_tokens = facts->written_prompt_tokens;
    if (!identity_is_plain(reader) && !count_identity(reader, counts, error)) {
        return false;
    }
    facts->identity |=
        counts->extended_turns + counts->shortened_turns > 0 ? TRACE_CONVERSATIONS : 0;
    facts->names_outputs |= counts->extended_turns > 0;
    facts->increments = rules->increments && counts->extended_turns > 0;
    facts->checksum = hash_chain(reader->census.survey.checksum,
                                 (uint64_t)rules->hash_block_size << 1 | facts->increments);
    return reader->options->turns != TRACE_TURNS_INCREMENTS || facts->increments ||
           FAIL(error, "--turns increments has no effect: no session has a second turn");
}

bool conclude_trace(Reader *reader, KvsimError *error)
{
    OrderCounts order = {0};
    IdentityCounts identity = {0};
    settle_turns(reader);
    if (!check_names_were_found(reader, error) || !check_rows(reader, error) ||
        !check_decimal_mark(reader, error) || !replica_names_number(reader, error) ||
        !settle_block_size(reader, error) || !settle_order(reader, &order, error) ||
        !settle_times(reader, error) || !units_check(reader, error) ||
        !settle_identity(reader, &identity, error)) {
        return false;
    }
    add_remarks(reader, &order, &identity);
    return true;
}
