#include "traces/reading/scalars.h"

#include <string.h>

enum {
    SHOWN_WORD_BYTES = 12,
    SHOWN_NUMBER_BYTES = 40,
    FIRST_SERIAL_DAY = 36526, /* the years 2000 to 2099, as a spreadsheet counts them */
    LAST_SERIAL_DAY = 73050
};

#define FIRST_EPOCH_NS (INT64_C(1000000000) * NS_PER_S) /* 2001 */
#define LAST_EPOCH_NS (INT64_C(4200000000) * NS_PER_S)  /* 2103 */

/* Of a value, which may lie far down a record of many lines. */
static int64_t line_of(const Reader *reader, const Value *value)
{
    const Value *record = reader->record;
    int64_t line = reader->line;
    if (value != NULL && record != NULL && reader->trace->facts.bad_rows == 0) {
        const size_t offset = (uintptr_t)value->text - (uintptr_t)record->text;
        for (size_t i = 0; i < offset && offset < record->length; i++) {
            line += record->text[i] == '\n';
        }
    }
    return line;
}

static const char *name_of(const Reader *reader, Field field)
{
    const Column *column =
        reader_value(reader, field) != NULL ? reader->bindings.columns[field] : NULL;
    for (size_t i = 0; column == NULL && i < reader->columns.all.count; i++) {
        column = reader->columns.all.items[i].field == field ? &reader->columns.all.items[i] : NULL;
    }
    for (size_t i = 0; column == NULL && i < format_native.column_count; i++) {
        column = format_native.columns[i].field == field ? &format_native.columns[i] : NULL;
    }
    return column != NULL ? column->name : "a field";
}

/* A column that has slipped may hold a key or a prompt, so long words are not shown. */
static bool may_be_shown(const Value *value)
{
    if (value == NULL || value->kind == VALUE_LIST || value->kind == VALUE_OBJECT) {
        return false;
    }
    size_t letters = 0;
    for (size_t i = 0; i < value->length && value->length <= SHOWN_NUMBER_BYTES; i++) {
        letters += is_letter(value->text[i]);
    }
    return value->length <= SHOWN_WORD_BYTES ||
           (value->length <= SHOWN_NUMBER_BYTES && letters <= 5);
}

bool field_fail(Reader *reader, Field field, KvsimError *error, const char *problem, ...)
{
    const Value *value = reader_value(reader, field);
    Text text = {.arena = arena_child(reader->arena)};
    text_add(&text, "line %lld: ", (long long)line_of(reader, value));
    if (reader->format->expand != NULL) {
        text_add(&text, "request %lld: ", (long long)reader->next_id);
    }
    text_add(&text, "%s ", name_of(reader, field));
    if (may_be_shown(value)) {
        text_add(&text, "'%s' ", value_printable(text.arena, value, SHOWN_NUMBER_BYTES));
    }
    va_list values;
    va_start(values, problem);
    text_add_list(&text, problem, values);
    va_end(values);
    error_set(error, KVSIM_BAD_INPUT, "%s", text.bytes);
    arena_destroy(text.arena);
    return false;
}

bool read_integer(Reader *reader, Field field, int64_t min, int64_t max, int64_t *number,
                  KvsimError *error)
{
    const Value *value = reader_value(reader, field);
    if (value == NULL) {
        return true;
    }
    uint64_t plain = 0;
    Decimal decimal;
    bool fits = true;
    if (number_parse_digits(value->text, value->length, &plain) && plain <= INT64_MAX) {
        *number = (int64_t)plain;
    } else if (!number_parse(value, true, &reader->numbers, &decimal)) {
        return field_fail(reader, field, error, "is not a number");
    } else if (!decimal_is_whole(decimal)) {
        return field_fail(reader, field, error, "is not a whole number");
    } else if (decimal.digits < 0 && min >= 0) {
        return field_fail(reader, field, error, "is negative");
    } else {
        fits = decimal_scale(decimal, 1, number);
    }
    return (fits && *number >= min && *number <= max) ||
           field_fail(reader, field, error, "is outside the limits of %lld to %lld", (long long)min,
                      (long long)max);
}

bool read_flag(Reader *reader, Field field, bool *flag, KvsimError *error)
{
    const Value *value = reader_value(reader, field);
    if (value == NULL) {
        return true;
    }
    *flag = value_is(value, "true") || value_is(value, "1") || value_is(value, "1.0");
    return *flag || value_is(value, "false") || value_is(value, "0") || value_is(value, "0.0") ||
           field_fail(reader, field, error, "is not true or false");
}

bool read_duration_in(Reader *reader, Field field, int64_t unit_ns, int64_t *duration_ns,
                      KvsimError *error)
{
    const Value *value = reader_value(reader, field);
    if (value == NULL) {
        return true;
    }
    Decimal decimal;
    if (!number_parse(value, false, &reader->numbers, &decimal)) {
        return field_fail(reader, field, error, "is not a number");
    }
    if (decimal.digits < 0) {
        return field_fail(reader, field, error, "is negative");
    }
    return (decimal_scale(decimal, unit_ns, duration_ns) && *duration_ns <= KVSIM_MAX_TIME_NS) ||
           field_fail(reader, field, error, "is longer than the limit of 100 years");
}

bool read_duration(Reader *reader, Field field, int64_t *duration_ns, KvsimError *error)
{
    return reader_value(reader, field) == NULL ||
           read_duration_in(reader, field, reader->bindings.columns[field]->unit_ns, duration_ns,
                            error);
}

/* Milliseconds from the start of a trace seldom begin weeks in, but they may, so this only warns.
 */
static void warn_of_epoch_seconds(Reader *reader, Field field, Decimal decimal)
{
    int64_t epoch_ns = 0;
    if (reader->options->time_unit_ns == NO_UNIT && decimal_scale(decimal, SECONDS, &epoch_ns) &&
        epoch_ns >= FIRST_EPOCH_NS && epoch_ns <= LAST_EPOCH_NS) {
        reader_warn(reader,
                    "%s is read as milliseconds, but looks like seconds since 1970. If it is, the "
                    "replay is 1,000 times too fast: give --time-unit s.",
                    name_of(reader, field));
    }
}

static bool read_numeric_instant(Reader *reader, Field field, Decimal decimal, int64_t *time_ns,
                                 KvsimError *error)
{
    const int64_t unit_ns = reader->bindings.columns[field]->unit_ns;
    int64_t days = 0;
    if (decimal.digits < 0) {
        return field_fail(reader, field, error, "is negative");
    }
    if (unit_ns == NO_UNIT && reader->store.rows == 0 && decimal_scale(decimal, 1, &days) &&
        days >= FIRST_SERIAL_DAY && days <= LAST_SERIAL_DAY) {
        return field_fail(reader, field, error,
                          "may be a spreadsheet's serial date; give --time-unit days, or s");
    }
    if (unit_ns == MILLISECONDS && reader->store.rows == 0) {
        warn_of_epoch_seconds(reader, field, decimal);
    }
    int64_t tried_ns = unit_ns != NO_UNIT ? unit_ns : SECONDS;
    if (decimal_scale(decimal, tried_ns, time_ns) &&
        (*time_ns <= LAST_EPOCH_NS || (tried_ns > SECONDS && *time_ns <= 2 * KVSIM_MAX_TIME_NS))) {
        return true;
    }
    while (reader->options->time_unit_ns == NO_UNIT && (tried_ns /= 1000) > 0) {
        if (decimal_scale(decimal, tried_ns, time_ns) && *time_ns >= FIRST_EPOCH_NS &&
            *time_ns <= LAST_EPOCH_NS) {
            return true;
        }
    }
    return field_fail(reader, field, error, "is too large for a time; check --time-unit");
}

static bool choose_reading(Reader *reader, Field field, DateReadings date, int64_t *time_ns,
                           int64_t *day_first_ns, KvsimError *error)
{
    if (reader->date_order == TRACE_DATES_AUTO &&
        (date.day_first_ns < 0 || date.month_first_ns < 0)) {
        reader->date_order =
            date.day_first_ns < 0 ? TRACE_DATES_MONTH_FIRST : TRACE_DATES_DAY_FIRST;
    }
    const bool day_first = reader->date_order == TRACE_DATES_DAY_FIRST;
    *time_ns = day_first ? date.day_first_ns : date.month_first_ns;
    if (reader->date_order == TRACE_DATES_AUTO) {
        *day_first_ns = date.day_first_ns - date.month_first_ns;
        if (reader->first_ambiguous_date == NULL) {
            field_fail(reader, field, error,
                       "is ambiguous: no date in the file shows whether the day or the month comes "
                       "first; give --date-order day-first or month-first");
            reader->first_ambiguous_date =
                text_format(reader->arena, "%s: %s", reader->file_name, error->message);
        }
    }
    return *time_ns >= 0 || field_fail(reader, field, error, "is no date with the %s first",
                                       day_first ? "day" : "month");
}

/* Spares the usual date a try as a number. */
static bool looks_like_iso_date(const Value *value)
{
    return value->length > 7 && value->text[4] == '-' && value->text[7] == '-';
}

bool read_instant(Reader *reader, Field field, int64_t *time_ns, int64_t *day_first_ns,
                  KvsimError *error)
{
    const Value *value = reader_value(reader, field);
    if (value == NULL) {
        return true;
    }
    Decimal decimal;
    if (!looks_like_iso_date(value) && number_parse(value, false, &reader->numbers, &decimal)) {
        return read_numeric_instant(reader, field, decimal, time_ns, error);
    }
    if (value->escaped) {
        value_unescape(value, &reader->text);
    }
    DateReadings date;
    if (!date_parse_next(&reader->last_date, value->escaped ? reader->text.bytes : value->text,
                         value->escaped ? reader->text.length : value->length, &date)) {
        return field_fail(reader, field, error, "%s",
                          date_has_unknown_zone(value->text, value->length)
                              ? "ends in a time zone that is unknown or ambiguous; write it as an "
                                "offset such as +02:00, or leave it out"
                              : "is not a number, or a date such as 2024-05-12T13:05:00+02:00");
    }
    *time_ns = date.day_first_ns;
    return date.day_first_ns == date.month_first_ns ||
           choose_reading(reader, field, date, time_ns, day_first_ns, error);
}

uint64_t trace_name_id(const char *name, size_t length)
{
    uint64_t id = 0;
    return number_parse_digits(name, length, &id) && name[0] != '0' ? id : hash_text(name, length);
}

uint64_t read_name(Reader *reader, Field field)
{
    const Value *value = reader_value(reader, field);
    if (value == NULL) {
        return 0;
    }
    Text *name = &reader->text;
    value_trimmed(value, name);
    /* A column of numbers with gaps in it comes back from a data frame as 7.0. */
    const size_t digits = strspn(name->bytes, "0123456789");
    if (digits > 0 && strcmp(name->bytes + digits, ".0") == 0) {
        name->length = digits;
    }
    return name->length > 0 ? trace_name_id(name->bytes, name->length) : 0;
}

static uint64_t id_of_word(const char *word, size_t length)
{
    uint64_t id = 0;
    if (number_parse_digits(word, length, &id)) {
        return id;
    }
    const Value value = {.kind = VALUE_WORD, .text = word, .length = length};
    NumberStyle style = {0};
    Decimal decimal;
    int64_t number = 0;
    if (number_parse(&value, true, &style, &decimal) && decimal_is_whole(decimal) &&
        decimal_scale(decimal, 1, &number)) {
        return (uint64_t)number;
    }
    return hash_text(word, length);
}

static bool separates_ids(char letter)
{
    return (unsigned char)letter <= ' ' || strchr(",;|[]\"'\\", letter) != NULL;
}

bool read_ids(Reader *reader, Field field, KvsimError *error)
{
    const Value *list = reader_value(reader, field);
    Ids *ids = &reader->ids;
    if (list != NULL && list->ids != NULL) {
        VECTOR_RESERVE(reader->arena, ids, ids->count + list->id_count);
        memcpy(ids->items + ids->count, list->ids->items + list->first_id,
               list->id_count * sizeof(uint64_t));
        ids->count += list->id_count;
        return true;
    }
    for (size_t at = 0; list != NULL && at < list->length; at++) {
        Value word = {.text = list->text + at};
        for (; at < list->length && !separates_ids(list->text[at]); at++) {
            word.length++;
        }
        if (value_is(&word, "null") || value_is(&word, "nan") || word.text[0] == '{') {
            return field_fail(reader, field, error, "is not a list of ids");
        }
        if (word.length > 0) {
            VECTOR_PUSH(reader->arena, ids, id_of_word(word.text, word.length));
        }
    }
    return true;
}
