#include "traces/reading/reader.h"

#include <string.h>
#include <strings.h>

#include "traces/reading/fields.h"

bool reader_use_format(Reader *reader, const Format *format, KvsimError *error)
{
    reader->format = format;
    reader->trace->facts.format = format->info.name;
    return columns_build(reader->arena, format, reader->options, &reader->columns, error);
}

void reader_bind(Reader *reader, const Value *object)
{
    if (object != NULL) {
        bind_object(&reader->columns, &reader->bindings, 0, object);
    }
}

void reader_bind_as(Reader *reader, const char *name, const Value *value)
{
    bind_hash(&reader->columns, &reader->bindings, name_hash(0, name, strlen(name)), value);
}

void reader_bind_next_run(Reader *reader, const char *name)
{
    snprintf(reader->run_number, sizeof reader->run_number, "%lld", (long long)reader->runs++);
    reader->run = value_of_text(reader->run_number);
    reader_bind_as(reader, name, &reader->run);
}

void reader_set_top_session(Reader *reader, uint64_t session, uint64_t top_session)
{
    if (session != top_session) {
        map_put(reader->trace_arena, &reader->trace->top_sessions, session)->number =
            (int64_t)top_session;
    }
}

void *reader_state(Reader *reader, size_t bytes)
{
    if (reader->format_state == NULL) {
        reader->format_state = arena_alloc(reader->arena, 1, bytes);
    }
    return reader->format_state;
}

static bool filter_matches(Reader *reader, size_t filter)
{
    const Value *value = reader_value(reader, (Field)(FIELD_FILTER + filter));
    if (value != NULL) {
        value_trimmed(value, &reader->text);
    }
    return strcasecmp(value != NULL ? reader->text.bytes : "", reader->columns.wanted[filter]) == 0;
}

/* Filters of one name are alternatives, and a row must pass every name. */
static bool passes_filters(Reader *reader)
{
    const char *const *where = reader->options->where;
    for (size_t i = 0; i < reader->columns.filter_count; i++) {
        const size_t name_length = strcspn(where[i], "=") + 1;
        bool passes = false;
        for (size_t j = 0; j < reader->columns.filter_count && !passes; j++) {
            passes = strncmp(where[i], where[j], name_length) == 0 && filter_matches(reader, j);
        }
        if (!passes) {
            return false;
        }
    }
    return true;
}

bool reader_skip_bad_row(Reader *reader, KvsimError *error)
{
    if (!reader->options->skip_bad_rows) {
        const KvsimError cause = *error;
        return FAIL(error, "%s (--skip-bad-rows leaves such rows out)", cause.message);
    }
    if (reader->trace->facts.bad_rows++ == 0) {
        reader->first_bad = text_format(reader->arena, "%s: %s", reader->file_name, error->message);
    }
    return true;
}

static bool check_guess(Reader *reader, KvsimError *error)
{
    const NumberStyle *style = &reader->numbers;
    reader->first_guess_line =
        reader->first_guess_line != 0 ? reader->first_guess_line : reader->line;
    return !style->contradicted ||
           FAIL(error,
                "line %lld: '%c' is the decimal mark here, but a number such as 1,234 or 1.234 on "
                "line %lld was read the other way; give --decimal-mark %s",
                (long long)reader->line, style->mark, (long long)reader->first_guess_line,
                style->mark == '.' ? "point" : "comma");
}

bool reader_emit(Reader *reader, KvsimError *error)
{
    Row row = ROW_EMPTY;
    row.id = reader->next_id++;
    reader->fields_seen |= reader->bindings.present;
    if (!passes_filters(reader)) {
        reader->trace->facts.filtered++;
        return true;
    }
    if (reader->format->is_answered_by_gateway != NULL &&
        reader->format->is_answered_by_gateway(reader)) {
        reader->trace->facts.gateway_hits++;
        return true;
    }
    const bool good = fields_read(reader, &row, error);
    if (reader->numbers.guess != 0 && !check_guess(reader, error)) {
        return false;
    }
    if (!good) {
        return reader_skip_bad_row(reader, error);
    }
    census_add_row(reader, &row);
    return store_add(&reader->store, &row, error);
}

bool reader_emit_each(Reader *reader, JsonScanner *scanner, const Value *list, KvsimError *error)
{
    const Bindings outer = reader->bindings;
    JsonItems items = json_items(scanner, list);
    for (const Value *item = NULL; (item = json_next_item(&items)) != NULL;) {
        reader_bind(reader, item);
        if (!reader_emit(reader, error)) {
            return false;
        }
        reader->bindings = outer;
    }
    return true;
}

static void add_message(Reader *reader, TraceMessages *messages, const char *format, va_list values)
    PRINTF_LIKE(3, 0);

static void add_message(Reader *reader, TraceMessages *messages, const char *format, va_list values)
{
    Text text = {.arena = reader->trace_arena};
    text_add_list(&text, format, values);
    for (size_t i = 0; i < messages->count; i++) {
        if (strcmp(messages->items[i], text.bytes) == 0) {
            arena_free(text.bytes);
            return;
        }
    }
    VECTOR_PUSH(reader->trace_arena, messages, text.bytes);
}

void reader_note(Reader *reader, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_message(reader, &reader->trace->facts.notes, format, values);
    va_end(values);
}

void reader_warn(Reader *reader, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_message(reader, &reader->trace->facts.warnings, format, values);
    va_end(values);
}
