#include "traces/reading/census.h"

#include "traces/reading/fields.h"

enum {
    MAX_LABEL_VALUES = 256, /* rows with further ones are counted together */
    SHOWN_LABEL_BYTES = 80,
    MISSING_IDS_TOLERATED = 3
};

static void note_order(Reader *reader, Row *row)
{
    Census *census = &reader->census;
    const bool first = reader->store.rows == 0;
    if (row->waits && row->waits_for == 0 && !first && row->session == census->last_session &&
        (!row->timed || row->arrival_ns == 0 || row->arrival_ns >= census->last_ns)) {
        row->follows = true;
    }
    row->follows &= !first;
    row->waits &= !row->follows;
    census->needs_ordering |= row->waits;
    census->last_session = row->session;
    if (!row->timed) {
        row->arrival_ns = census->last_ns;
    } else if (!row->follows && !(row->waits && row->arrival_ns == 0)) {
        const bool first_time = census->timed_rows++ == 0;
        const bool early = !first_time && row->arrival_ns < census->last_ns;
        reader->trace->facts.out_of_order += early;
        census->needs_ordering |= early;
        census->last_ns = row->arrival_ns;
        if (!census->units.outside_serial_days) {
            units_weigh_arrival(reader, row);
        }
    }
}

static void weigh_block_sizes(Reader *reader, const Row *row)
{
    Census *census = &reader->census;
    if (row->hash_block_size != 0) {
        const bool agrees =
            census->stated_block_size == 0 || census->stated_block_size == row->hash_block_size;
        census->stated_block_size = agrees ? row->hash_block_size : -1;
        return;
    }
    const int64_t ids = (int64_t)row->id_count;
    const int64_t tokens = row->prompt_tokens;
    census->unsized_rows++;
    /* Several ids fit only sizes near tokens / ids, and one fits any that is larger too. */
    const int middle = __builtin_clzll((uint64_t)ids) - __builtin_clzll((uint64_t)tokens | 1);
    const int last = ids > 1 ? MIN(middle + 1, HASH_SIZE_CHOICES - 1) : HASH_SIZE_CHOICES - 1;
    for (int shift = MAX(middle - 1, 0); shift <= last; shift++) {
        census->rounded_up[shift] += ids == ((tokens - 1) >> shift) + 1;
        census->rounded_down[shift] += ids == tokens >> shift;
    }
    const int64_t usual = reader->format->hash_block_size;
    census->near_usual_size +=
        (ids - 1) * usual < tokens && (ids + MISSING_IDS_TOLERATED + 1) * usual > tokens;
}

typedef struct {
    uint64_t first_id;
    bool has_id;
    int32_t last_prompt_tokens, last_tokens;
    int64_t last_arrival_ns;
} TurnClues;

/* Rows may be in any order, so their times say which of two turns is the later. */
static bool later_turn_holds_earlier(const TurnClues *clues, const Row *row)
{
    const bool is_earlier =
        !row->waits && !row->follows && row->arrival_ns < clues->last_arrival_ns;
    return is_earlier ? clues->last_prompt_tokens >= row->prompt_tokens + row->output_tokens
                      : row->prompt_tokens >= clues->last_tokens;
}

static void weigh_increments(Reader *reader, const Row *row)
{
    Census *census = &reader->census;
    MapValue *slot = map_put(reader->arena, &census->conversations, row->session);
    TurnClues *clues = slot->pointer;
    const bool has_id = row->id_kind == ROW_HASH_IDS;
    if (clues == NULL) {
        slot->pointer = clues = ARENA_NEW(reader->arena, TurnClues);
    } else if (has_id && clues->has_id) {
        *(row->ids[0] == clues->first_id ? &census->same_start : &census->other_start) += 1;
    } else {
        *(later_turn_holds_earlier(clues, row) ? &census->grown : &census->shrunk) += 1;
    }
    /* The id of a partial block changes as the prompt grows, so it says nothing. */
    if (!clues->has_id && has_id && row->id_count > 1) {
        clues->first_id = row->ids[0];
        clues->has_id = true;
    }
    clues->last_prompt_tokens = row->prompt_tokens;
    clues->last_tokens = row->prompt_tokens + row->output_tokens;
    clues->last_arrival_ns = row->arrival_ns;
}

/* Blind to case, as --where is. */
static uint64_t label_key(Reader *reader, Field field)
{
    uint64_t key = field;
    value_trimmed(reader_value(reader, field), &reader->text);
    for (size_t i = 0; i < reader->text.length; i++) {
        const char letter = reader->text.bytes[i];
        key = hash_chain(key, (unsigned char)(is_letter(letter) ? letter | 0x20 : letter));
    }
    return key;
}

static void count_label(Reader *reader, Field field, const Row *row)
{
    Census *census = &reader->census;
    TraceFacts *facts = &reader->trace->facts;
    int64_t *values = &census->label_values[field - FIELD_MODEL];
    uint64_t key = label_key(reader, field);
    const bool other = *values >= MAX_LABEL_VALUES && map_find(&census->cohorts, key) == NULL;
    key = other ? field : key;
    MapValue *place = map_put(reader->arena, &census->cohorts, key);
    if (place->number == 0) {
        Arena *arena = reader->trace_arena;
        const TraceCohort cohort = {
            .field = text_format(arena, "%s", reader->bindings.columns[field]->name),
            .value = other
                         ? "(others)"
                         : value_printable(arena, reader_value(reader, field), SHOWN_LABEL_BYTES)};
        VECTOR_PUSH(arena, &facts->cohorts, cohort);
        VECTOR_PUSH(reader->arena, &census->cohort_fields, field);
        place->number = (int64_t)facts->cohorts.count;
        ++*values;
    }
    TraceCohort *cohort = &facts->cohorts.items[place->number - 1];
    cohort->requests++;
    cohort->prompt_tokens += row->prompt_tokens;
    cohort->output_tokens += row->output_tokens;
}

static void note_identity(Reader *reader, const Row *row)
{
    static const unsigned kinds[] = {[ROW_HASH_IDS] = TRACE_HASH_IDS,
                                     [ROW_TOKEN_IDS] = TRACE_TOKEN_IDS,
                                     [ROW_SEGMENTS] = TRACE_SEGMENTS};
    TraceFacts *facts = &reader->trace->facts;
    facts->identity |= row->id_count > 0 ? kinds[row->id_kind] : 0;
    facts->identity |= row->prefix_tokens > 0 ? TRACE_NAMED_PREFIXES : 0;
    facts->names_outputs |=
        (row->id_kind == ROW_TOKEN_IDS && row->id_count > (size_t)row->prompt_tokens) ||
        (row->id_kind == ROW_SEGMENTS && row->id_count > 0 &&
         row->ids[row->id_count - 1] > (uint64_t)row->prompt_tokens);
    reader->census.has_turns |=
        row->session != 0 && !row->stands_alone && row->id_kind != ROW_SEGMENTS;
    if (row->id_kind == ROW_HASH_IDS) {
        weigh_block_sizes(reader, row);
    }
    if (row->session != 0 && reader->format->may_hold_increments && !row_failed(row)) {
        weigh_increments(reader, row);
    }
}

void census_add_row(Reader *reader, Row *row)
{
    TraceFacts *facts = &reader->trace->facts;
    facts->requests++;
    facts->written_prompt_tokens += row->prompt_tokens;
    facts->output_tokens += row->output_tokens;
    if (row_failed(row)) {
        facts->failed++;
        facts->rate_limited += fields_logged_end(reader) == LOGGED_RATE_LIMITED;
    }
    note_order(reader, row);
    survey_row(&reader->census.survey, row);
    if (has_only_basics(&reader->bindings)) {
        return;
    }
    reader->census.idle_pauses +=
        row->think_ns > 0 && row->session == 0 && !row->follows && !row->waits;
    facts->has_sessions |= row->session != 0;
    facts->has_replicas |= row->replica >= 0;
    if (row->has_observed) {
        facts->observed++;
        units_weigh_latency(&reader->census.units, row);
        census_add_cached_tokens(facts, row->observed.cached_tokens, row->prompt_tokens);
    }
    note_identity(reader, row);
    for (Field field = FIELD_MODEL; field <= FIELD_KIND; field++) {
        if (reader_value(reader, field) != NULL) {
            count_label(reader, field, row);
        }
    }
}
