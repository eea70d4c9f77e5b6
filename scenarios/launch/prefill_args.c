/* --prefill vllm-args=LINE: the prefillers' own launch line. */
#include "scenarios/launch/launch.h"
#include "sim/base/text.h"

bool prefill_args_apply(Arena *arena, Scenario *scenario, Notes *notes, KvsimError *error)
{
    const char *vllm = scenario_text(scenario, "prefill.vllm-args");
    const char *sglang = scenario_text(scenario, "prefill.sglang-args");
    if (vllm == NULL && sglang == NULL) {
        return true;
    }
    Scenario *own = scenario_create(arena, "replay");
    if (!scenario_set(own, "engine", scenario_text(scenario, "engine"), error) ||
        !(vllm != NULL ? vllm_args_apply : sglang_args_apply)(
            arena, own, vllm != NULL ? vllm : sglang, LINE_WINS, notes, error)) {
        error_prefix(error, "--prefill");
        return false;
    }
    const OptionRows *rows = scenario_rows(own);
    cJSON *keys = json_object(arena);
    cJSON *overrides = json_add_object(arena, keys, "prefill");
    for (size_t i = 0; i < rows->count; i++) {
        const char *name = rows->items[i].option->name;
        const char *override = text_format(arena, "prefill.%s", name);
        if (!scenario_set_by_user(own, name)) {
            continue;
        }
        if (scenario_option(scenario, override, error) != NULL) {
            if (!scenario_set_by_user(scenario, override)) {
                scenario_echo_one(arena, own, name, overrides, name);
            }
        } else if (!scenario_is(scenario, name, scenario_text(own, name))) {
            return false;
        }
    }
    return scenario_load_json(scenario, keys, NULL, error);
}
