#include "scenarios/import/router_config.h"

#include <math.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/text.h"
#include "traces/text/yaml.h"

enum {
    MAX_PLUGINS = 256
};

/* A plugin goes by its name, or by its type if it has none. */
static const char *type_of(const cJSON *config, const char *reference)
{
    const cJSON *plugin = NULL;
    cJSON_ArrayForEach (plugin, json_at(config, "plugins")) {
        if (strcmp(json_string_at(plugin, "name", ""), reference) == 0) {
            return json_string_at(plugin, "type", reference);
        }
    }
    return reference;
}

/* Of whichever plugin has it, or NaN. */
static double parameter(const cJSON *config, const char *name)
{
    const cJSON *plugin = NULL;
    cJSON_ArrayForEach (plugin, json_at(config, "plugins")) {
        const double value = yaml_number_at(json_at(plugin, "parameters"), name, NAN);
        if (!isnan(value)) {
            return value;
        }
    }
    return NAN;
}

static const char *router_of(Server *server, ServerSource source, const cJSON *config,
                             const cJSON *profile)
{
    static const char *const scorers[][2] = {{"prefix-cache-scorer", "prefix_weight"},
                                             {"queue-scorer", "queue_weight"},
                                             {"kv-cache-utilization-scorer", "kv_weight"},
                                             {"no-hit-lru-scorer", "lru_weight"}};
    static const char *const limits[][2] = {{"maxPrefixTokensToMatch", "prefix_tokens"},
                                            {"maxPrefixBlocksToMatch", "prefix_blocks"},
                                            {"lruCapacityPerServer", "index_blocks"}};
    double weights[COUNT_OF(scorers)] = {0};
    bool precise = false;
    const cJSON *use = NULL;
    cJSON_ArrayForEach (use, json_at(config, "plugins")) {
        precise |= text_starts_with(json_string_at(use, "type", ""), "precise-");
    }
    cJSON_ArrayForEach (use, json_at(profile, "plugins")) {
        const char *type = type_of(config, json_string_at(use, "pluginRef", ""));
        bool modelled = !text_ends_with(type, "-scorer");
        for (size_t i = 0; i < COUNT_OF(scorers); i++) {
            weights[i] +=
                text_ends_with(type, scorers[i][0]) ? yaml_number_at(use, "weight", 1) : 0;
            modelled |= text_ends_with(type, scorers[i][0]);
        }
        if (!modelled) {
            notes_warn(&server->notes, "%s: the router's %.60s is not modelled.", source.name,
                       type);
        }
    }
    Text router = {.arena = server->arena};
    text_add(&router, "weighted:gauges=published%s", precise ? ":kv_events=on" : "");
    for (size_t i = 0; i < COUNT_OF(scorers); i++) {
        if (weights[i] != 0 || strcmp(scorers[i][1], "lru_weight") != 0) {
            text_add(&router, ":%s=%g", scorers[i][1], weights[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (parameter(config, limits[i][0]) > 0) {
            text_add(&router, ":%s=%.0f", limits[i][1], parameter(config, limits[i][0]));
        }
    }
    return router.bytes;
}

bool router_config_read_llm_d(Server *server, ServerSource source, const cJSON *config,
                              KvsimError *error)
{
    const cJSON *profiles = json_at(config, "schedulingProfiles");
    const cJSON *profile = NULL;
    int plugins = cJSON_GetArraySize(json_at(config, "plugins"));
    cJSON_ArrayForEach (profile, profiles) {
        plugins += 1 + cJSON_GetArraySize(json_at(profile, "plugins"));
        if (plugins > MAX_PLUGINS) {
            return FAIL(error, "%s: the router has more plugins than the limit of %d", source.name,
                        MAX_PLUGINS);
        }
        source.of_prefillers = strcmp(json_string_at(profile, "name", ""), "prefill") == 0;
        if (!server_set(server, source, "router", router_of(server, source, config, profile),
                        error)) {
            return false;
        }
    }
    source.of_prefillers = false;
    if (cJSON_GetArraySize(profiles) == 0) {
        router_config_assume_llm_d(server, source);
    }
    const double uncached_tokens = parameter(config, "nonCachedTokens");
    const double prompt_tokens = parameter(config, "promptTokens");
    if (uncached_tokens == 0) {
        notes_warn(&server->notes,
                   "%s: with nonCachedTokens at 0, llm-d sends no request to the prefillers. Leave "
                   "--prefill-replicas out to replay that.",
                   source.name);
    }
    return !(uncached_tokens > 0) ||
           server_set(server, source, "local-prefill",
                      text_format(server->arena, "llm-d:non_cached_tokens=%.0f:prompt_tokens=%.0f",
                                  uncached_tokens, fmax(prompt_tokens, 0)),
                      error);
}

void router_config_assume_llm_d(Server *server, ServerSource source)
{
    source.trust = TRUST_ASSUMED;
    source.name = text_format(server->arena, "%s, with llm-d's default weights", source.name);
    server_set(server, source, "router", "weighted:gauges=published", &(KvsimError){0});
}

bool router_config_read_production_stack(Server *server, ServerSource source, const cJSON *spec,
                                         KvsimError *error)
{
    static const char *const routers[][2] = {{"roundrobin", "round-robin"},
                                             {"disaggregated_prefill", "round-robin"},
                                             {"session", "session"},
                                             {"prefixaware", "prefix-aware"},
                                             {"kvaware", "prefix-aware"}};
    const char *logic = json_string_at(spec, "routingLogic", "");
    for (size_t i = 0; i < COUNT_OF(routers); i++) {
        if (strcmp(logic, routers[i][0]) == 0) {
            return server_set(server, source, "router", routers[i][1], error);
        }
    }
    notes_warn(&server->notes, "%s: its routingLogic is not modelled; choose a --router.",
               source.name);
    return true;
}

/* Each program's flag, its default, and its values beside kvsim's routers. */
static const struct {
    const char *programs, *flag, *variable, *usual;
    const char *routers[5][2];
} PROGRAMS[] = {{"dynamo.frontend",
                 "router-mode",
                 "DYN_ROUTER_MODE",
                 "round-robin",
                 {{"kv", "kv-cost"},
                  {"round-robin", "round-robin"},
                  {"random", "random"},
                  {"least-loaded", "least-loaded"},
                  {"power-of-two", "power-of-two"}}},
                {"sglang_router.launch_router vllm-router",
                 "policy",
                 "",
                 "cache_aware",
                 {{"cache_aware", "prefix-aware"},
                  {"round_robin", "round-robin"},
                  {"random", "random"},
                  {"power_of_two", "power-of-two"},
                  {"consistent_hash", "session"}}}};

static bool set_router(Server *server, ServerSource source, size_t program, const char *value,
                       KvsimError *error)
{
    for (size_t i = 0; i < COUNT_OF(PROGRAMS[program].routers); i++) {
        if (strcmp(value, PROGRAMS[program].routers[i][0]) == 0) {
            return server_set(server, source, "router", PROGRAMS[program].routers[i][1], error);
        }
    }
    notes_warn(&server->notes, "%s: its router's --%s is not modelled; choose a --router.",
               source.name, PROGRAMS[program].flag);
    return true;
}

bool router_config_read_script(Server *server, ServerSource source, const ShellScript *script,
                               bool *found, KvsimError *error)
{
    for (size_t i = 0; i < script->commands.count * COUNT_OF(PROGRAMS); i++) {
        const size_t program = i % COUNT_OF(PROGRAMS);
        const LaunchLine line = {.arguments = script->commands.items[i / COUNT_OF(PROGRAMS)].words};
        /* The program is the command, or the module after `python -m`. */
        const size_t place =
            line.arguments.count > 2 && strcmp(line.arguments.items[1], "-m") == 0 ? 2 : 0;
        if (words_include(PROGRAMS[program].programs, ' ', line.arguments.items[place]) &&
            launch_line_value(&line, "routing-logic") == NULL) {
            const char *value = launch_line_value(&line, PROGRAMS[program].flag);
            value = value != NULL ? value : shell_variable(script, PROGRAMS[program].variable);
            *found = true;
            return set_router(server, source, program,
                              value != NULL ? value : PROGRAMS[program].usual, error);
        }
    }
    return true;
}
