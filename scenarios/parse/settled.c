#include "scenarios/parse/settled.h"

#include <string.h>

#include "scenarios/parse/files.h"
#include "sim/base/text.h"

/* Results from before "settled" have the same facts in other places. */
static const cJSON *settled_by_release(Arena *arena, const cJSON *result)
{
    const cJSON *ranking = json_at(result, "ranking");
    const cJSON *found =
        cJSON_GetArrayItem(ranking != NULL ? ranking : json_at(result, "answers"), 0);
    const Option *sought = option_find(json_string_at(result, "find", ""));
    cJSON *settled = json_object(arena);
    if (sought == NULL || !cJSON_IsNumber(json_at(found, "value"))) {
        return settled;
    }
    if (cJSON_IsObject(json_at(found, "values"))) {
        settled = json_add_copy(arena, settled, "values", json_at(found, "values"));
    }
    json_add_copy(arena, settled, option_key(arena, sought), json_at(found, "value"));
    const char *gpu =
        path_base(json_string_at(settled, "gpu", json_string_at(result, "config.gpu", "")));
    const cJSON *prices = json_at(result, "config.gpu_prices");
    const cJSON *price = NULL;
    cJSON_ArrayForEach (price, prices) {
        const char *text = cJSON_IsString(price) ? path_base(price->valuestring) : "";
        if (text_starts_with(text, gpu) && text[strlen(gpu)] == '=') {
            json_add_string(arena, settled, "gpu_price", text + strlen(gpu) + 1);
        }
    }
    return settled;
}

static bool takes(const Scenario *scenario, const char *name)
{
    return scenario_option(scenario, name, &(KvsimError){0}) != NULL;
}

static bool is_set_by_flag(const Scenario *scenario, const char *name)
{
    size_t count = 0;
    const OptionValue *items = scenario_items(scenario, name, &count);
    return scenario_set_by_user(scenario, name) && count > 0 && items->folder == NULL;
}

static bool take_key(Arena *arena, Scenario *scenario, const cJSON *item, const char *folder,
                     KvsimError *error)
{
    const Option *option = scenario_option(scenario, item->string, &(KvsimError){0});
    if (option == NULL || is_set_by_flag(scenario, item->string)) {
        return true;
    }
    size_t count = 0;
    char **replaced = option->replaces != NULL && !cJSON_IsNull(item)
                          ? text_split(arena, option->replaces, ' ', &count)
                          : NULL;
    for (size_t i = 0; i < count; i++) {
        scenario_set(scenario, replaced[i], NULL, error);
    }
    cJSON *one = json_object(arena);
    json_add_copy(arena, one, item->string, item);
    return scenario_set(scenario, item->string, NULL, error) &&
           scenario_load_json(scenario, one, folder, error);
}

static bool take_all(Arena *arena, Scenario *scenario, const cJSON *result, const char *folder,
                     KvsimError *error)
{
    const cJSON *settled = json_at(result, "settled");
    settled = cJSON_IsObject(settled) ? settled : settled_by_release(arena, result);
    for (const cJSON *item = settled->child; item != NULL; item = item->next) {
        if (!take_key(arena, scenario, item, folder, error)) {
            return false;
        }
    }
    return true;
}

/* A study is known by an option that it alone takes. */
static bool made_it(const Scenario *scenario, const cJSON *result)
{
    static const char *const own_options[][2] = {
        {"capacity", "find"}, {"tune", "fix"}, {"tiers", "rebuild-time"}};
    for (size_t i = 0; i < COUNT_OF(own_options); i++) {
        if (strcmp(json_string_at(result, "command", ""), own_options[i][0]) == 0) {
            return takes(scenario, own_options[i][1]);
        }
    }
    return false;
}

/* The choice that --vary left open has been made. A sweep still varies what its scenario says. */
static bool forget_choices(Scenario *scenario, KvsimError *error)
{
    const bool searches = takes(scenario, "find") || takes(scenario, "fix");
    return !searches ||
           ((is_set_by_flag(scenario, "vary") || scenario_set(scenario, "vary", NULL, error)) &&
            (is_set_by_flag(scenario, "gpu-prices") ||
             scenario_set(scenario, "gpu-prices", NULL, error)));
}

bool settled_take(Arena *arena, Scenario *scenario, const cJSON *result, const char *folder,
                  KvsimError *error)
{
    return made_it(scenario, result) ||
           (take_all(arena, scenario, result, folder, error) && forget_choices(scenario, error));
}

bool settled_take_for_new_question(Arena *arena, Scenario *scenario, KvsimError *error)
{
    const char *folder = NULL;
    const cJSON *result = scenario_source_result(scenario, &folder);
    if (result == NULL || !made_it(scenario, result) ||
        scenario_is(scenario, "find", json_string_at(result, "config.find", ""))) {
        return true;
    }
    return take_all(arena, scenario, result, folder, error) && forget_choices(scenario, error);
}
