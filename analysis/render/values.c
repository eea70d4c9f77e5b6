#include "analysis/render/values.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/options.h"
#include "sim/base/text.h"

enum {
    LONGEST_VALUE = 60
};

const char *show_value(Arena *arena, const char *key, const cJSON *value)
{
    if (value == NULL || cJSON_IsNull(value)) {
        return "unset";
    }
    if (cJSON_IsString(value)) {
        return value->valuestring[0] == '/' ? path_base(value->valuestring) : value->valuestring;
    }
    if (cJSON_IsNumber(value)) {
        const Option *option = option_find(key);
        return option != NULL && option->type == OPTION_BYTES
                   ? show_bytes(arena, value->valuedouble)
                   : text_format(arena, "%.12g", value->valuedouble);
    }
    return text_format(arena, "%.*s", LONGEST_VALUE, json_print(arena, value, false));
}

const char *show_values(Arena *arena, const cJSON *values)
{
    Text text = {.arena = arena};
    for (const cJSON *value = cJSON_IsObject(values) ? values->child : NULL; value != NULL;
         value = value->next) {
        text_add(&text, "%s%s=%s", text.length > 0 ? ", " : "", value->string,
                 show_value(arena, value->string, value));
    }
    return text_string(&text);
}

/* Adds what stands before a setting's value, and returns what stands after it. */
static const char *add_setting_name(Text *text, char *key, bool is_one)
{
    static const char *const phrases[][3] = {
        {"gpu", "", ""},
        {"model", "", ""},
        {"tensor_parallel_size", "tensor parallelism ", ""},
        {"data_parallel_size", "data parallelism ", ""},
        {"pipeline_parallel_size", "pipeline parallelism ", ""},
        {"max_num_batched_tokens", "", " tokens a step"},
        {"max_num_seqs", "batches of up to ", ""},
        {"kv_blocks", "", " KV blocks"},
        {"router", "", " routing"}};
    if (strcmp(key, "replicas") == 0) {
        return is_one ? " replica" : " replicas";
    }
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (strcmp(key, phrases[i][0]) == 0) {
            text_add(text, "%s", phrases[i][1]);
            return phrases[i][2];
        }
    }
    for (char *at = key; (at = strchr(at, '_')) != NULL;) {
        *at = ' ';
    }
    text_add(text, "%s ", key);
    return "";
}

const char *settings_in_words(Arena *arena, const char *text)
{
    Text words = {.arena = arena};
    bool follows_flag = false;
    while (*text != '\0') {
        const size_t gap = strspn(text, " (");
        const char *word = text + gap;
        size_t length = strcspn(word, " ");
        const size_t key_length = strspn(word, "abcdefghijklmnopqrstuvwxyz_");
        char *key = text_copy(arena, word, key_length);
        text_add_bytes(&words, text, gap);
        if (!follows_flag && word[key_length] == '=' && option_find(key) != NULL) {
            while (strchr(",.;:)", word[length - 1]) != NULL) {
                length--;
            }
            const char *value = text_copy(arena, word + key_length + 1, length - key_length - 1);
            const char *after = add_setting_name(&words, key, strcmp(value, "1") == 0);
            text_add(&words, "%s%s", value, after);
        } else {
            text_add_bytes(&words, word, length);
        }
        follows_flag = text_starts_with(word, "--");
        text = word + length;
    }
    return text_string(&words);
}

const char *show_count_at(Arena *arena, const cJSON *object, const char *path)
{
    return show_count(arena, json_number_at(object, path, NAN));
}
