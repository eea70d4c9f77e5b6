/* Every parser of settings. The input's first letter picks one, and the rest is its text. */
#include <string.h>

#include "models/gpu.h"
#include "models/llm.h"
#include "models/timing/profile.h"
#include "scenarios/fleet/fleet.h"
#include "scenarios/fleet/slo.h"
#include "scenarios/launch/launch.h"
#include "sim/policies/spec.h"
#include "tests/fuzz/blank.h"
#include "tests/fuzz/fuzz.h"
#include "traces/generator/workload.h"

enum {
    GENERATED_REQUESTS = 20
};

/* The fleet's options have parsers of their own: tiers, routers, events and the autoscaler. */
static void use_scenario(Arena *arena, Scenario *scenario, KvsimError *error)
{
    KvsimConfig fleet = kvsim_default_config();
    fleet.engine.kv_blocks = 1000;
    fleet.engine.block_bytes = 1 << 20;
    fleet_configure(arena, scenario, &(Hardware){0}, &fleet, &(Notes){.arena = arena}, error);

    cJSON *config = json_object(arena);
    scenario_echo(arena, scenario, config);
    REQUIRE(json_print(arena, config, false)[0] == '{');
}

/* NAME=VALUE, as on the command line. */
static void set_option(Arena *arena, char *text, KvsimError *error)
{
    Scenario *scenario = blank_scenario(arena);
    char *value = strchr(text, '=');
    if (value == NULL) {
        return;
    }
    *value++ = '\0';
    const Option *option = scenario_option(scenario, text, error);
    if (option != NULL && option->type < OPTION_PATH &&
        scenario_set(scenario, text, value, error)) {
        use_scenario(arena, scenario, error);
    }
}

static void load_scenario(Arena *arena, const cJSON *document, KvsimError *error)
{
    Scenario *scenario = blank_scenario(arena);
    if (scenario_load_json(scenario, document, NOWHERE, error)) {
        use_scenario(arena, scenario, error);
    }
}

static void generate(Arena *arena, const cJSON *document, KvsimError *error)
{
    Workload workload;
    if (!workload_read(arena, document, &workload, error)) {
        return;
    }
    const KvsimSource source = workload_source(arena, &workload, 0);
    KvsimRequest request;
    for (int i = 0; i < GENERATED_REQUESTS &&
                    source.next(source.context, &request, error) == KVSIM_NEXT_REQUEST;
         i++) {
        REQUIRE(request.prompt_tokens >= 1 && request.output_tokens >= 1 &&
                request.arrival_ns >= 0);
    }
}

static void parse_document(Arena *arena, char kind, const char *text, KvsimError *error)
{
    cJSON *document = NULL;
    if (!json_parse(arena, "input", text, strlen(text), &document, error)) {
        return;
    }
    if (kind == 'w') {
        generate(arena, document, error);
    } else if (kind == 'c') {
        profile_from_json(arena, document, &(Profile){0}, error);
    } else if (kind == 's' && names_no_path(text)) {
        load_scenario(arena, document, error);
    }
}

static void parse_policy(Arena *arena, const char *text, KvsimError *error)
{
    Registry registry;
    REQUIRE(registry_load(arena, NULL, 0, &registry, error));
    policy_spec_parse(arena, &registry, text, false, &(PolicySpec){0}, error);
}

static void apply_launch_line(Arena *arena, bool is_vllm, const char *text, KvsimError *error)
{
    Scenario *scenario = blank_scenario(arena);
    Notes notes = {.arena = arena};
    if (names_no_path(text) && (is_vllm ? vllm_args_apply : sglang_args_apply)(
                                   arena, scenario, text, LINE_WINS, &notes, error)) {
        use_scenario(arena, scenario, error);
    }
}

static void fuzz_one(Arena *arena, char *text, size_t length)
{
    KvsimError error;
    Llm llm;
    if (length == 0) {
        return;
    }
    char *rest = text + 1;
    switch (text[0]) {
    case 'o':
        set_option(arena, rest, &error);
        break;
    case 'l':
        slo_parse(arena, rest, &(Slo){0}, &error);
        break;
    case 'p':
        parse_policy(arena, rest, &error);
        break;
    case 'g':
        gpu_parse(arena, "input", rest, length - 1, &(Gpu){0}, &error);
        break;
    case 'm':
        REQUIRE(!llm_parse(arena, "input", rest, length - 1, &llm, &error) ||
                llm_describe(arena, &llm)[0] != '\0');
        break;
    case 'v':
    case 'x':
        apply_launch_line(arena, text[0] == 'v', rest, &error);
        break;
    default:
        parse_document(arena, text[0], rest, &error);
    }
}
