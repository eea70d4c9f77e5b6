#include "traces/reading/columns.h"

#include <string.h>
#include <strings.h>

#include "traces/text/unicode.h"

enum {
    MAX_USER_COLUMNS = 64
};

uint64_t name_hash(uint64_t outer, const char *name, size_t length)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = outer;
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)name[i];
        if (is_letter(name[i]) || is_digit(name[i])) {
            hash = (hash + (byte | 0x20)) * odd;
        } else if (byte >= 0x80) {
            const size_t space_bytes = utf8_hard_space_bytes(name + i, length - i);
            hash = space_bytes > 0 ? hash : (hash + byte) * odd;
            i += space_bytes > 0 ? space_bytes - 1 : 0;
        }
    }
    return hash;
}

uint64_t name_hash_of(uint64_t outer, const Value *name, Text *scratch)
{
    if (!name->escaped) {
        return name_hash(outer, name->text, name->length);
    }
    value_unescape(name, scratch);
    return name_hash(outer, scratch->bytes, scratch->length);
}

const Column *columns_find(const Columns *columns, uint64_t hash, uint64_t *slot)
{
    while (columns->slots[*slot % COLUMN_SLOTS].column != NULL) {
        const size_t index = (*slot)++ % COLUMN_SLOTS;
        if (columns->slots[index].hash == hash) {
            return columns->slots[index].column;
        }
    }
    return NULL;
}

/* Whether the member's key is the column's name, or its part after a dot, byte for byte. */
static bool is_keyed_as(const Value *member, const Column *column)
{
    const size_t length = strlen(column->name);
    if (member->key_length == 0 || member->key_length > length) {
        return false;
    }
    const char *tail = column->name + length - member->key_length;
    return (tail == column->name || tail[-1] == '.') &&
           memcmp(tail, member->key, member->key_length) == 0;
}

/* Of two keys that match one column, such as "id" and "_id", the one that is spelt just so. */
static bool is_outspelt(const Bindings *bindings, const Column *column, const Value *value)
{
    const Value *earlier = bound(bindings, column->field);
    return earlier != NULL && bindings->columns[column->field] == column &&
           is_keyed_as(earlier, column) && !is_keyed_as(value, column);
}

void bind_hash(const Columns *columns, Bindings *bindings, uint64_t hash, const Value *value)
{
    uint64_t slot = hash;
    for (const Column *column = NULL; (column = columns_find(columns, hash, &slot)) != NULL;) {
        if (!is_outspelt(bindings, column, value)) {
            bind_column(bindings, column, value);
        }
    }
}

void bind_object(Columns *columns, Bindings *bindings, uint64_t outer, const Value *object)
{
    FOR_EACH_MEMBER (member, object) {
        const Value key = value_key(member);
        const uint64_t hash = name_hash_of(outer, &key, &columns->scratch);
        bind_hash(columns, bindings, hash, member);
        if (member->descendants > 0) {
            bind_object(columns, bindings, hash, member);
        }
    }
}

/* Whether a word starts here: after a space or a mark, or at a capital as in "durationMs". */
static bool starts_word(const char *name, size_t at)
{
    return !is_letter(name[at - 1]) || (name[at - 1] >= 'a' && name[at] <= 'Z');
}

/* The unit that is a name's last word, as in "took_ms" or "Took (ms)", or NO_UNIT. `stem` is set to
 * the length of what comes before. */
static int64_t unit_in_name(const char *name, size_t *stem)
{
    static const struct {
        const char *word;
        int64_t unit_ns;
    } units[] = {{"s", SECONDS},           {"sec", SECONDS},
                 {"seconds", SECONDS},     {"ms", MILLISECONDS},
                 {"msec", MILLISECONDS},   {"millis", MILLISECONDS},
                 {"us", MICROSECONDS},     {"milliseconds", MILLISECONDS},
                 {"micros", MICROSECONDS}, {"microseconds", MICROSECONDS},
                 {"ns", NANOSECONDS},      {"nanoseconds", NANOSECONDS}};
    *stem = strlen(name);
    size_t end = *stem;
    while (end > 0 && strchr(")] ", name[end - 1]) != NULL) {
        end--;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const size_t length = strlen(units[i].word);
        if (end > length && strncasecmp(name + end - length, units[i].word, length) == 0 &&
            starts_word(name, end - length)) {
            *stem = end - length;
            return units[i].unit_ns;
        }
    }
    return NO_UNIT;
}

/* The native column that --columns means. A time may name another unit, and "observed_" may be left
 * off. */
static const Column *find_target(const char *name, KvsimError *error)
{
    size_t length = 0;
    unit_in_name(name, &length);
    Nearest nearest = {.typed = name};
    for (size_t i = 0; i < format_native.column_count; i++) {
        const Column *column = &format_native.columns[i];
        size_t stem = 0;
        unit_in_name(column->name, &stem);
        const uint64_t hash = name_hash(0, column->name, stem);
        if (hash == name_hash(0, name, length) ||
            hash == name_hash(name_hash(0, "observed", strlen("observed")), name, length)) {
            return column;
        }
        nearest_offer(&nearest, column->name);
    }
    error_set(error, KVSIM_BAD_INPUT,
              "--columns: '%s' is no field of a trace; did you mean %s=...?", name,
              nearest.name != NULL ? nearest.name : "arrival_s");
    return NULL;
}

static bool is_instant(Field field)
{
    return field == FIELD_ARRIVAL || field == FIELD_END || field == FIELD_FIRST_TOKEN;
}

/* The field's name decides if it is not in seconds; then the column's own name, or --time-unit,
 * which comes first for points in time. */
static int64_t mapped_unit_ns(Field field, const char *target, const char *source,
                              int64_t time_unit_ns)
{
    size_t stem = 0;
    const int64_t of_target = unit_in_name(target, &stem);
    const int64_t of_source = unit_in_name(source, &stem);
    if (of_target != NO_UNIT && of_target != SECONDS) {
        return of_target;
    }
    if (time_unit_ns != NO_UNIT && (is_instant(field) || of_source == NO_UNIT)) {
        return time_unit_ns;
    }
    return of_source != NO_UNIT ? of_source : SECONDS;
}

/* Cuts NAME=VALUE in two, and returns the value; NULL if it has no name. */
static char *cut_pair(char *pair)
{
    char *equals = strchr(pair, '=');
    if (equals == NULL || name_hash(0, pair, (size_t)(equals - pair)) == 0) {
        return NULL;
    }
    *equals = '\0';
    return equals + 1;
}

static bool add_mapped(Arena *arena, const TraceOptions *options, Columns *columns,
                       KvsimError *error)
{
    size_t count = 0;
    char **pairs =
        options->columns != NULL ? text_split(arena, options->columns, ',', &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *source = cut_pair(pairs[i]);
        if (source == NULL || i == MAX_USER_COLUMNS) {
            return FAIL(error, "--columns takes FIELD=COLUMN pairs, such as "
                               "arrival_s=ts,prompt_tokens=usage.input");
        }
        const Column *target = find_target(pairs[i], error);
        if (target == NULL) {
            return false;
        }
        const int64_t unit_ns =
            mapped_unit_ns(target->field, pairs[i], source, options->time_unit_ns);
        columns->mapped |= FIELD_BIT(target->field);
        if (source[0] != '\0') { /* FIELD= alone ignores the format's own column */
            VECTOR_PUSH(arena, &columns->all, (Column){target->field, source, unit_ns});
        }
    }
    return true;
}

static void add_format(Arena *arena, const Format *format, int64_t time_unit_ns, Columns *columns)
{
    uint64_t mapped = columns->mapped;
    if ((mapped & FIELD_BIT(FIELD_END)) && (mapped & FIELD_BIT(FIELD_LATENCY))) {
        mapped |= FIELD_BIT(FIELD_ARRIVAL);
    }
    for (size_t i = 0; i < format->column_count; i++) {
        Column column = format->columns[i];
        if (!(mapped & FIELD_BIT(column.field))) {
            const bool overridden = is_instant(column.field) && time_unit_ns != NO_UNIT;
            column.unit_ns = overridden ? time_unit_ns : column.unit_ns;
            VECTOR_PUSH(arena, &columns->all, column);
        }
    }
}

/* A filter reads the column of its name. Failing that, `model`, `run` and the like read whatever
 * the format calls them. */
static void add_filter(Arena *arena, const char *name, Columns *columns)
{
    const Field filter = (Field)(FIELD_FILTER + columns->filter_count++);
    const size_t count = columns->all.count;
    VECTOR_PUSH(arena, &columns->all, (Column){filter, name, NO_UNIT});
    for (size_t i = 0; i < format_native.column_count; i++) {
        const Column *native = &format_native.columns[i];
        for (size_t j = 0; j < count && strcmp(native->name, name) == 0; j++) {
            const Column column = columns->all.items[j];
            if (column.field == native->field && columns->all.count < COLUMN_SLOTS / 2) {
                VECTOR_PUSH(arena, &columns->all, (Column){filter, column.name, NO_UNIT});
            }
        }
    }
}

bool columns_build(Arena *arena, const Format *format, const TraceOptions *options,
                   Columns *columns, KvsimError *error)
{
    *columns = (Columns){.scratch = {.arena = arena}};
    if (!add_mapped(arena, options, columns, error)) {
        return false;
    }
    columns->user_count = columns->all.count;
    add_format(arena, format, options->time_unit_ns, columns);
    if (format->has_native_fields) {
        add_format(arena, &format_native, options->time_unit_ns, columns);
    }
    for (size_t i = 0; i < options->where_count; i++) {
        char *name = text_format(arena, "%s", options->where[i]);
        const char *wanted = cut_pair(name);
        if (wanted == NULL || i == MAX_FILTERS) {
            return FAIL(error, "--where takes FIELD=VALUE, up to %d times", MAX_FILTERS);
        }
        columns->wanted[i] = wanted;
        add_filter(arena, name, columns);
    }
    for (size_t i = 0; i < columns->all.count; i++) {
        const Column *column = &columns->all.items[i];
        const uint64_t hash = name_hash(0, column->name, strlen(column->name));
        uint64_t slot = hash;
        while (columns_find(columns, hash, &slot) != NULL) {
        }
        columns->slots[slot % COLUMN_SLOTS].hash = hash;
        columns->slots[slot % COLUMN_SLOTS].column = column;
    }
    return true;
}
