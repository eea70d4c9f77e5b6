/* --prefill vllm-args=LINE: the prefillers' own launch line. */
#include "scenarios/launch/launch.h"
#include "sim/base/text.h"

/* What the line of `prefix`vllm-args or `prefix`sglang-args sets on its own; nothing if neither is
 * given. */
static bool read_alone(Arena *arena, const Scenario *scenario, const char *prefix, Scenario **own,
                       Notes *notes, KvsimError *error)
{
    const char *vllm = scenario_text(scenario, text_format(arena, "%svllm-args", prefix));
    const char *sglang = scenario_text(scenario, text_format(arena, "%ssglang-args", prefix));
    *own = scenario_create(arena, "replay");
    return scenario_set(*own, "engine", scenario_text(scenario, "engine"), error) &&
           (vllm == NULL || vllm_args_apply(arena, *own, vllm, LINE_WINS, notes, error)) &&
           (sglang == NULL || sglang_args_apply(arena, *own, sglang, LINE_WINS, notes, error));
}

/* Whether the option has the value that the decoders' line gave it. */
static bool is_of_line(const Scenario *scenario, const Scenario *line, const char *name)
{
    return scenario_set_by_user(line, name) &&
           scenario_is(scenario, name, scenario_text(line, name));
}

bool prefill_args_apply(Arena *arena, Scenario *scenario, Notes *notes, KvsimError *error)
{
    if (scenario_text(scenario, "prefill.vllm-args") == NULL &&
        scenario_text(scenario, "prefill.sglang-args") == NULL) {
        return true;
    }
    Scenario *own = NULL;
    Scenario *decoders = NULL;
    if (!read_alone(arena, scenario, "prefill.", &own, notes, error) ||
        !read_alone(arena, scenario, "", &decoders, &(Notes){.arena = arena}, error)) {
        error_prefix(error, "--prefill");
        return false;
    }
    const OptionRows *rows = scenario_rows(own);
    cJSON *keys = json_object(arena);
    cJSON *overrides = json_add_object(arena, keys, "prefill");
    for (size_t i = 0; i < rows->count; i++) {
        const char *name = rows->items[i].option->name;
        const char *override = text_format(arena, "prefill.%s", name);
        const bool is_set = scenario_set_by_user(own, name);
        if (scenario_option(scenario, override, error) == NULL) {
            if (is_set && !scenario_is(scenario, name, scenario_text(own, name))) {
                return false;
            }
        } else if (!scenario_set_by_user(scenario, override) &&
                   (is_set || is_of_line(scenario, decoders, name))) {
            scenario_echo_one(arena, own, name, overrides, name);
        }
    }
    return scenario_load_json(scenario, keys, NULL, error);
}
