#include "scenarios/parse/value.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "models/gpu.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"

static bool has_unit(const Option *option, const char *unit)
{
    return option->unit != NULL && strcmp(option->unit, unit) == 0;
}

static bool is_choice(const Option *option, const char *text)
{
    return option->choices != NULL && words_include(option->choices, '|', text);
}

static double largest(const Option *option)
{
    if (option->max != 0) {
        return option->max;
    }
    switch (option->type) {
    case OPTION_SHARE:
        return 1;
    case OPTION_BYTES:
        return MAX_SIZE_BYTES;
    case OPTION_TIME:
        return ns_to_s(KVSIM_MAX_TIME_NS);
    default:
        return 1e15;
    }
}

static bool check_range(const Option *option, const OptionValue *value, KvsimError *error)
{
    const bool above = (option->flags & OPTION_ABOVE_MIN) != 0;
    const char *unit = option->type == OPTION_TIME    ? " s"
                       : option->type == OPTION_BYTES ? " bytes"
                                                      : "";
    if (value->number < option->min || (above && value->number == option->min)) {
        return FAIL(error, "%.60s is too small: it must be %s %.15g%s", value->text,
                    above ? "above" : "at least", option->min, unit);
    }
    if (value->number > largest(option)) {
        const bool meant_percent = option->type == OPTION_SHARE && strchr(value->text, '%') == NULL;
        return FAIL(error, "%.60s is too large: it must be at most %.15g%s%s", value->text,
                    largest(option), unit, meant_percent ? "; write a percentage with %" : "");
    }
    return true;
}

static bool parse_number(Arena *arena, const Option *option, OptionValue *value, KvsimError *error)
{
    if (is_choice(option, value->text)) {
        return true;
    }
    if (option->type == OPTION_BYTES && has_unit(option, "GiB") &&
        value->text[strspn(value->text, "+-.0123456789eE")] == '\0') {
        value->text = text_format(arena, "%sGiB", value->text);
    }
    const bool parsed = option->type == OPTION_INTEGER && has_unit(option, "TOKENS")
                            ? quantity_parse_tokens(value->text, &value->number, error)
                            : quantity_parse(option->type, value->text, &value->number, error);
    return parsed && check_range(option, value, error);
}

static bool parse_bool(OptionValue *value, KvsimError *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(words[i], value->text) == 0) {
            value->number = (double)(i % 2);
            return true;
        }
    }
    return FAIL(error, "'%.60s' is not true or false", value->text);
}

static bool parse_choice(Arena *arena, const Option *option, const char *text, KvsimError *error)
{
    if (is_choice(option, text)) {
        return true;
    }
    size_t count = 0;
    char **choices = text_split(arena, option->choices, '|', &count);
    Nearest nearest = {.typed = text};
    Text listed = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        nearest_offer(&nearest, choices[i]);
        text_add(&listed, "%s%s", i > 0 ? ", " : "", choices[i]);
    }
    return FAIL(error, "'%.60s' is not one of %s%s", text, text_string(&listed),
                did_you_mean(arena, "", nearest.name));
}

/* A bare name stays a name even beside a folder of that name, unless that holds a model. */
static bool names_a_file(Arena *arena, const char *text, const char *folder)
{
    const size_t length = strlen(text);
    if (text[0] == '/' || text[0] == '.' ||
        (length > 5 && strcasecmp(text + length - 5, ".json") == 0)) {
        return true;
    }
    const char *path = path_join(arena, folder, text);
    struct stat status;
    return stat(strchr(text, '/') != NULL ? path : path_join(arena, path, "config.json"),
                &status) == 0;
}

static const char *resolve_path(Arena *arena, const Option *option, const char *text,
                                const char *folder)
{
    if (strcmp(text, "-") == 0 ||
        (option->type == OPTION_NAME_OR_PATH && !names_a_file(arena, text, folder))) {
        return text;
    }
    return (option->flags & OPTION_NO_ECHO) != 0 ? path_join(arena, folder, text)
                                                 : path_absolute(arena, folder, text);
}

static bool parse_document(Arena *arena, OptionValue *value, const char *folder, KvsimError *error)
{
    const char *text = value->text + strspn(value->text, " \t\r\n");
    cJSON *document = NULL;
    if (*text == '{' || *text == '['
            ? !json_parse(arena, "its text", text, strlen(text), &document, error)
            : !file_read_json(arena, path_join(arena, folder, text), &document, error)) {
        return false;
    }
    *value = (OptionValue){.json = document, .folder = folder};
    return cJSON_IsObject(document) || cJSON_IsArray(document) ||
           FAIL(error, "%s must hold a JSON object or array", text);
}

static bool parse_item(Arena *arena, const Option *option, OptionValue *value, const char *folder,
                       KvsimError *error)
{
    if (value->text[0] == '\0') {
        return FAIL(error, option_takes_many(option) ? "an item is empty" : "the value is empty");
    }
    switch (option->type) {
    case OPTION_BOOL:
        return parse_bool(value, error);
    case OPTION_CHOICE:
        return parse_choice(arena, option, value->text, error);
    case OPTION_TEXT:
    case OPTION_OVERRIDES:
        return true;
    case OPTION_PATH:
    case OPTION_NAME_OR_PATH:
        value->text = resolve_path(arena, option, value->text, folder);
        return true;
    case OPTION_JSON:
        return parse_document(arena, value, folder, error);
    default:
        return parse_number(arena, option, value, error);
    }
}

static bool add_item(Arena *arena, const Option *option, const char *text, const char *folder,
                     OptionValues *values, KvsimError *error)
{
    if ((option->flags & OPTION_REPEATABLE) != 0 && strcmp(text, "none") == 0) {
        values->count = 0;
        return true;
    }
    OptionValue value = {.text = text_copy(arena, text, strlen(text)), .folder = folder};
    if (!parse_item(arena, option, &value, folder, error)) {
        return false;
    }
    VECTOR_PUSH(arena, values, value);
    return true;
}

bool values_from_text(Arena *arena, const Option *option, const char *text, const char *folder,
                      OptionValues *values, KvsimError *error)
{
    if ((option->flags & OPTION_LIST) == 0) {
        return add_item(arena, option, text, folder, values, error);
    }
    size_t count = 0;
    char **items = text_split(arena, text, ',', &count);
    for (size_t i = 0; i < count; i++) {
        const char *item = trimmed_copy(arena, items[i], items[i] + strlen(items[i]));
        if (!add_item(arena, option, item, folder, values, error)) {
            return false;
        }
    }
    return true;
}

static const char *json_kind(const cJSON *json)
{
    return cJSON_IsArray(json)    ? "a list"
           : cJSON_IsObject(json) ? "an object"
           : cJSON_IsBool(json)   ? "true or false"
           : cJSON_IsNumber(json) ? "a number"
                                  : "null";
}

static const char *wanted_kind(const Option *option)
{
    return option_is_numeric(option)     ? "a number"
           : option->type == OPTION_BOOL ? "true or false"
           : option->type == OPTION_JSON ? "an object, a list or a file's name"
                                         : "a string";
}

static bool add_json_item(Arena *arena, const Option *option, const cJSON *json, const char *folder,
                          OptionValues *values, KvsimError *error)
{
    if (option->type == OPTION_JSON && (cJSON_IsObject(json) || cJSON_IsArray(json))) {
        VECTOR_PUSH(arena, values, (OptionValue){.json = json, .folder = folder});
        return true;
    }
    const char *text = cJSON_GetStringValue(json);
    if (cJSON_IsBool(json) && option->type == OPTION_BOOL) {
        text = cJSON_IsTrue(json) ? "true" : "false";
    } else if (cJSON_IsNumber(json) && (option_is_numeric(option) || option->type == OPTION_TEXT ||
                                        option->type == OPTION_CHOICE)) {
        text = text_format(arena, "%.15g", json->valuedouble);
    }
    if (text == NULL) {
        return FAIL(error, "expected %s, not %s", wanted_kind(option), json_kind(json));
    }
    return add_item(arena, option, text, folder, values, error);
}

bool values_from_json(Arena *arena, const Option *option, const cJSON *json, const char *folder,
                      OptionValues *values, KvsimError *error)
{
    if (cJSON_IsString(json)) {
        return values_from_text(arena, option, json->valuestring, folder, values, error);
    }
    if (!cJSON_IsArray(json) || !option_takes_many(option)) {
        return add_json_item(arena, option, json, folder, values, error);
    }
    for (const cJSON *item = json->child; item != NULL; item = item->next) {
        if (!add_json_item(arena, option, item, folder, values, error)) {
            return false;
        }
    }
    return true;
}

static void add_as_json(Arena *arena, const Option *option, const OptionValue *value, cJSON *parent,
                        const char *key)
{
    if (option->type == OPTION_JSON) {
        json_add_copy(arena, parent, key, value->json);
    } else if (option->type == OPTION_BOOL) {
        json_add_bool(arena, parent, key, value->number != 0);
    } else if (option_is_numeric(option) && !is_choice(option, value->text) &&
               !has_unit(option, "GiB")) {
        json_add_number(arena, parent, key, value->number);
    } else {
        json_add_string(arena, parent, key, value->text);
    }
}

void values_to_json(Arena *arena, const Option *option, const OptionValues *values, cJSON *parent,
                    const char *key)
{
    if (option_takes_many(option)) {
        cJSON *array = json_add_array(arena, parent, key);
        for (size_t i = 0; i < values->count; i++) {
            add_as_json(arena, option, &values->items[i], array, NULL);
        }
    } else if (values->count > 0) {
        add_as_json(arena, option, values->items, parent, key);
    } else {
        json_add_string(arena, parent, key, NULL);
    }
}

static bool items_equal(const Option *option, const OptionValue *a, const OptionValue *b)
{
    if (option->type == OPTION_JSON) {
        return cJSON_Compare(a->json, b->json, true);
    }
    const bool by_number = (option_is_numeric(option) || option->type == OPTION_BOOL) &&
                           !is_choice(option, a->text) && !is_choice(option, b->text);
    return by_number ? a->number == b->number : strcmp(a->text, b->text) == 0;
}

bool values_equal(const Option *option, const OptionValues *a, const OptionValues *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        equal = items_equal(option, &a->items[i], &b->items[i]);
    }
    return equal;
}
