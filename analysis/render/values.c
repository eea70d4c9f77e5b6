#include "analysis/render/values.h"

#include "analysis/common/units.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/options.h"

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
