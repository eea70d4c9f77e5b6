#include "traces/text/yaml.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "sim/base/hash.h"
#include "sim/base/map.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "traces/text/input.h"

#define MAX_BYTES ((size_t)YAML_MAX_MIB << 20)

/* What some values hold once their aliases are expanded. */
typedef struct {
    size_t values, bytes;
    int depth;
} YamlExtent;

typedef struct {
    const cJSON *value;
    YamlExtent extent;
} Anchor;

typedef struct {
    Arena *arena; /* owns the documents */
    Arena *scratch;
    const char *name;
    yaml_parser_t parser;
    yaml_event_t event;
    Map anchors; /* from the hash of a name */
    YamlExtent total;
    int aliases;
    KvsimError *error;
} YamlReader;

static void close_reader(void *context)
{
    YamlReader *reader = context;
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static void delete_value(void *value)
{
    cJSON_Delete(value);
}

static bool fail_here(const YamlReader *reader, const char *problem)
{
    return FAIL(reader->error, "%s: line %zu: %s", reader->name, reader->event.start_mark.line + 1,
                problem);
}

static bool advance(YamlReader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event)) {
        return true;
    }
    if (reader->parser.problem == NULL) {
        arena_out_of_memory(reader->scratch);
    }
    return FAIL(reader->error,
                "%s: line %zu: not valid YAML: %s. Look there and on the line before for a tab, a "
                "no-break space or a Markdown fence",
                reader->name, reader->parser.problem_mark.line + 1, reader->parser.problem);
}

static bool within_limits(YamlReader *reader, YamlExtent more)
{
    YamlExtent *total = &reader->total;
    total->values += more.values;
    total->bytes += more.bytes;
    total->depth = MAX(total->depth, more.depth);
    if (total->depth > YAML_MAX_DEPTH) {
        return fail_here(reader,
                         text_format(reader->scratch, "it is nested deeper than the limit of %d",
                                     YAML_MAX_DEPTH));
    }
    return (total->values <= YAML_MAX_VALUES && total->bytes <= 2 * MAX_BYTES) ||
           fail_here(reader, text_format(reader->scratch,
                                         "with its aliases expanded, it passes the limit of %d "
                                         "values or %d MiB",
                                         YAML_MAX_VALUES, 2 * YAML_MAX_MIB));
}

static bool is_among(const char *word, const char *words)
{
    const size_t length = strlen(word);
    for (; *words != '\0'; words += strcspn(words, " ") + 1) {
        if (strncmp(words, word, length) == 0 && words[length] == ' ') {
            return true;
        }
    }
    return false;
}

/* The text stays in `valuestring`, which cJSON copies and frees whatever the type. */
static void give_type(cJSON *scalar)
{
    const char *text = scalar->valuestring;
    char *end = NULL;
    const double number = strtod(text, &end);
    if (text[0] == '\0' || is_among(text, "~ null Null NULL ")) {
        scalar->type = cJSON_NULL;
    } else if (is_among(text, "true True TRUE yes Yes YES on On ON ")) {
        scalar->type = cJSON_True;
    } else if (is_among(text, "false False FALSE no No NO off Off OFF ")) {
        scalar->type = cJSON_False;
    } else if (*end == '\0' && isfinite(number)) {
        scalar->type = cJSON_Number;
        cJSON_SetNumberHelper(scalar, number);
    }
}

static bool read_value(YamlReader *reader, cJSON *parent, const char *key, int depth);

/* A map's own keys win over merged ones, and an earlier merge over a later one. */
static void merge(YamlReader *reader, cJSON *map, const cJSON *from, Map *keys)
{
    for (const cJSON *item = from->child; item != NULL; item = item->next) {
        if (cJSON_IsArray(from)) {
            merge(reader, map, item, keys);
            continue;
        }
        MapValue *member =
            map_put(reader->scratch, keys, hash_text(item->string, strlen(item->string)));
        if (member->pointer == NULL) {
            member->pointer = json_add_copy(reader->arena, map, item->string, item);
        }
    }
}

static bool read_members(YamlReader *reader, cJSON *map, int depth)
{
    Map keys = {0}; /* to the member */
    cJSON *merges = NULL;
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            if (merges != NULL) {
                merge(reader, map, merges, &keys);
            }
            arena_free(keys.slots);
            return true;
        }
        if (reader->event.type != YAML_SCALAR_EVENT) {
            return fail_here(reader, "a key is a list or a map. If this is a Helm template, give "
                                     "its values, or the output of `helm template`");
        }
        char *key = text_format(reader->scratch, "%s", (char *)reader->event.data.scalar.value);
        const bool is_merge = strcmp(key, "<<") == 0;
        if (is_merge && merges == NULL) {
            merges = json_add_array(reader->arena, json_object(reader->arena), "merges");
        }
        if (!within_limits(reader, (YamlExtent){.bytes = strlen(key)}) || !advance(reader) ||
            !read_value(reader, is_merge ? merges : map, is_merge ? NULL : key, depth)) {
            return false;
        }
        if (!is_merge) { /* of two members with one key, the later counts, as in PyYAML */
            MapValue *member = map_put(reader->scratch, &keys, hash_text(key, strlen(key)));
            if (member->pointer != NULL) {
                arena_defer(reader->arena, delete_value,
                            cJSON_DetachItemViaPointer(map, member->pointer));
            }
            member->pointer = map->child->prev;
        }
        arena_free(key);
    }
    return false;
}

static bool read_items(YamlReader *reader, cJSON *list, yaml_event_type_t end, int depth)
{
    while (advance(reader)) {
        const yaml_event_type_t type = reader->event.type;
        if (type == end) {
            return true;
        }
        const bool is_value = type != YAML_STREAM_START_EVENT &&
                              type != YAML_DOCUMENT_START_EVENT && type != YAML_DOCUMENT_END_EVENT;
        if (is_value && !read_value(reader, list, NULL, depth)) {
            return false;
        }
    }
    return false;
}

static uint64_t anchor_key(const yaml_char_t *name)
{
    return name != NULL ? hash_text((const char *)name, strlen((const char *)name)) | 1 : 0;
}

static bool read_alias(YamlReader *reader, cJSON *parent, const char *key, int depth)
{
    const MapValue *found = map_find(&reader->anchors, anchor_key(reader->event.data.alias.anchor));
    if (found == NULL) {
        return fail_here(reader, "an alias names no anchor that is complete above it");
    }
    if (++reader->aliases > YAML_MAX_ALIASES) {
        return fail_here(reader,
                         text_format(reader->scratch, "it has more aliases than the limit of %d",
                                     YAML_MAX_ALIASES));
    }
    const Anchor *anchor = found->pointer;
    YamlExtent extent = anchor->extent;
    extent.depth += depth;
    if (!within_limits(reader, extent)) {
        return false;
    }
    json_add_copy(reader->arena, parent, key, anchor->value);
    return true;
}

/* Adds the value that starts at the present event. `anchor` is set to the key of its anchor. */
static bool read_written(YamlReader *reader, cJSON *parent, const char *key, int depth,
                         uint64_t *anchor)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        *anchor = anchor_key(event->data.sequence_start.anchor);
        return read_items(reader, json_add_array(reader->arena, parent, key),
                          YAML_SEQUENCE_END_EVENT, depth + 1);
    }
    if (event->type == YAML_MAPPING_START_EVENT) {
        *anchor = anchor_key(event->data.mapping_start.anchor);
        return read_members(reader, json_add_object(reader->arena, parent, key), depth + 1);
    }
    *anchor = anchor_key(event->data.scalar.anchor);
    json_add_string(reader->arena, parent, key, (const char *)event->data.scalar.value);
    if (event->data.scalar.plain_implicit) {
        give_type(parent->child->prev);
    }
    return within_limits(reader, (YamlExtent){.bytes = event->data.scalar.length});
}

static bool read_value(YamlReader *reader, cJSON *parent, const char *key, int depth)
{
    if (reader->event.type == YAML_ALIAS_EVENT) {
        return read_alias(reader, parent, key, depth);
    }
    const YamlExtent before = reader->total;
    uint64_t anchor_name = 0;
    reader->total.depth = 0;
    if (!within_limits(reader, (YamlExtent){.values = 1, .depth = depth}) ||
        !read_written(reader, parent, key, depth, &anchor_name)) {
        return false;
    }
    if (anchor_name != 0) {
        Anchor *anchor = ARENA_NEW(reader->scratch, Anchor);
        *anchor = (Anchor){parent->child->prev,
                           {reader->total.values - before.values,
                            reader->total.bytes - before.bytes, reader->total.depth - depth}};
        map_put(reader->scratch, &reader->anchors, anchor_name)->pointer = anchor;
    }
    reader->total.depth = MAX(reader->total.depth, before.depth);
    return true;
}

bool yaml_parse(Arena *arena, const char *name, const char *text, size_t length, cJSON **documents,
                KvsimError *error)
{
    if (length > MAX_BYTES) {
        return FAIL(error, "%s is over %d MiB, the limit for YAML", name, YAML_MAX_MIB);
    }
    Arena *scratch = arena_child(arena);
    YamlReader *reader = ARENA_NEW(scratch, YamlReader);
    *reader = (YamlReader){.arena = arena, .scratch = scratch, .name = name, .error = error};
    arena_defer(scratch, close_reader, yaml_parser_initialize(&reader->parser) ? reader : NULL);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text, length);
    *documents = json_add_array(arena, json_object(arena), "documents");
    const bool done = read_items(reader, *documents, YAML_STREAM_END_EVENT, 0);
    arena_destroy(scratch);
    return done;
}

bool yaml_read_file(Arena *arena, const char *path, cJSON **documents, KvsimError *error)
{
    Input input;
    if (!input_open(arena, path, &input, error) || !input_want(&input, MAX_BYTES + 1, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    return yaml_parse(arena, path, input.at, (size_t)(input.end - input.at), documents, error);
}

const char *yaml_text(const cJSON *value)
{
    return value != NULL && !cJSON_IsNull(value) ? value->valuestring : NULL;
}

double yaml_number_at(const cJSON *object, const char *path, double if_absent)
{
    const char *text = json_string_at(object, path, "");
    char *end = NULL;
    const double quoted = strtod(text, &end);
    return json_number_at(object, path, end != text && *end == '\0' ? quoted : if_absent);
}
