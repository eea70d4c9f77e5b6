#include "traces/reading/detect.h"

#include <string.h>

#include "traces/reading/guess.h"

enum {
    LISTED_BYTES = 300,
    SHOWN_NAME_BYTES = 32
};

static uint64_t add_name(Names *names, uint64_t outer, const Value *name)
{
    names->scratch.arena = names->listed.arena = names->arena;
    const uint64_t hash = name_hash_of(outer, name, &names->scratch);
    MapValue *seen = map_put(names->arena, &names->hashes, hash);
    if (seen->number++ == 0 && outer == 0 && names->listed.length < LISTED_BYTES) {
        const char *shown = value_printable(names->arena, name, SHOWN_NAME_BYTES);
        text_add(&names->listed, "%s%s", names->listed.length > 0 ? ", " : "", shown);
        VECTOR_PUSH(names->arena, &names->first, shown);
    }
    return hash;
}

void names_add(Names *names, const Value *name)
{
    add_name(names, 0, name);
}

static void add_keys(Names *names, uint64_t outer, const Value *object)
{
    FOR_EACH_MEMBER (member, object) {
        const Value key = value_key(member);
        add_keys(names, add_name(names, outer, &key), member);
    }
}

void names_add_keys(Names *names, const Value *object)
{
    add_keys(names, 0, object);
}

static bool has_name(const Names *names, const char *name, size_t length)
{
    return map_find(&names->hashes, name_hash(0, name, length)) != NULL;
}

static bool has_signature(const Names *names, const char *signature)
{
    for (bool all = true;; signature++) {
        const size_t length = strcspn(signature, "+|");
        all = all && has_name(names, signature, length);
        signature += length;
        if (*signature == '\0' || (*signature == '|' && all)) {
            return all;
        }
        all = all || *signature == '|';
    }
}

/* Whether the names include one of the first `count` columns, for one of these fields. */
static bool has_column(const Names *names, const Column *columns, size_t count, uint64_t fields)
{
    for (size_t i = 0; i < count; i++) {
        if ((FIELD_BIT(columns[i].field) & fields) &&
            has_name(names, columns[i].name, strlen(columns[i].name))) {
            return true;
        }
    }
    return false;
}

const Format *detect_format(const Reader *reader, const Names *names)
{
    const Columns *columns = &reader->columns;
    const bool has_prompt =
        has_column(names, columns->all.items, columns->all.count, FIELD_BIT(FIELD_PROMPT));
    const bool has_mapped = has_column(names, columns->all.items, columns->user_count, UINT64_MAX);
    if (reader->options->format != NULL || reader->file_number > 0) {
        return has_prompt || has_mapped || has_signature(names, reader->format->signature)
                   ? reader->format
                   : NULL;
    }
    const Format *format = NULL;
    for (size_t i = 0; (format = format_at(i)) != NULL; i++) {
        if (has_signature(names, format->signature)) {
            return format;
        }
    }
    return has_prompt || has_mapped ? &format_native : NULL;
}

bool detect_both_lengths(const Reader *reader, const Format *format, const Names *names)
{
    const Columns *columns = &reader->columns;
    bool both = true;
    for (Field field = FIELD_PROMPT; field <= FIELD_OUTPUT; field++) {
        both &= has_column(names, format->columns, format->column_count, FIELD_BIT(field)) ||
                has_column(names, columns->all.items, columns->all.count, FIELD_BIT(field));
    }
    return both;
}

static bool fail_unknown(const Reader *reader, const Names *names, KvsimError *error)
{
    if (has_signature(names, "experiments|text_input|messages")) {
        return FAIL(error,
                    "line %lld: it holds text, as GenAI-Perf exports and request bodies do; count "
                    "its tokens with the model's tokenizer, or name its counts with --columns",
                    (long long)reader->line);
    }
    const char *found = names->listed.length > 0
                            ? text_format(reader->arena, " (it has %s)", names->listed.bytes)
                            : " (no column names were found)";
    if (reader->options->format != NULL || reader->file_number > 0) {
        return FAIL(error, "line %lld: this is not in the %s format%s%s", (long long)reader->line,
                    reader->trace->facts.format, found,
                    reader->file_number > 0 ? ", as the files before it are" : "");
    }
    if (reader->columns.user_count > 0) {
        return FAIL(error, "line %lld: none of the names in --columns is in the file%s",
                    (long long)reader->line, found);
    }
    const char *guess = guess_columns(reader->arena, names->first.items, names->first.count);
    return FAIL(error,
                "line %lld: no known format has this header or these keys%s; name them%s with "
                "--columns '%s'",
                (long long)reader->line, found, guess != NULL ? ", if this guess is right," : "",
                guess != NULL ? guess : "arrival_s=NAME,prompt_tokens=NAME,output_tokens=NAME");
}

bool detect_and_begin(Reader *reader, const Names *names, const char *path, KvsimError *error)
{
    const Format *format = detect_format(reader, names);
    if (format == NULL) {
        return fail_unknown(reader, names, error);
    }
    if (format != reader->format && !reader_use_format(reader, format, error)) {
        return false;
    }
    const Columns *columns = &reader->columns;
    const uint64_t times = FIELD_BIT(FIELD_ARRIVAL) | FIELD_BIT(FIELD_END);
    reader->expects_times |=
        format->expand != NULL || has_column(names, columns->all.items, columns->all.count, times);
    return format->begin == NULL || format->begin(reader, path, error);
}

bool format_named(const char *name, const Format **format, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    for (size_t i = 0; (*format = format_at(i)) != NULL; i++) {
        if (strcmp((*format)->info.name, name) == 0) {
            return true;
        }
        nearest_offer(&nearest, (*format)->info.name);
    }
    return nearest.name != NULL
               ? FAIL(error, "unknown trace format '%s'; did you mean %s?", name, nearest.name)
               : FAIL(error, "unknown trace format '%s'; see `kvsim list formats`", name);
}
