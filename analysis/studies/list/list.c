#include "analysis/studies/list/list.h"

#include <string.h>

#include "models/catalogue.h"
#include "models/gpu.h"
#include "models/llm.h"
#include "scenarios/fleet/plugins.h"
#include "sim/base/text.h"
#include "traces/trace.h"

static cJSON *start_list(Arena *arena, const char *things, cJSON **result)
{
    *result = result_create(arena, text_format(arena, "list %s", things), NULL);
    return json_add_array(arena, *result, things);
}

static cJSON *add_entry(Arena *arena, cJSON *list, const char *name, const char *summary)
{
    cJSON *entry = json_add_object(arena, list, NULL);
    json_add_string(arena, entry, "name", name);
    json_add_string(arena, entry, "summary", summary);
    return entry;
}

bool list_gpus(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    cJSON *list = start_list(arena, "gpus", result);
    for (size_t i = 0; i < catalogue_count(CATALOGUE_GPUS); i++) {
        const CatalogueEntry found = catalogue_entry(arena, CATALOGUE_GPUS, i);
        Gpu gpu;
        if (!gpu_parse(arena, found.name, found.text, strlen(found.text), &gpu, error)) {
            return false;
        }
        cJSON *entry = add_entry(arena, list, found.name, gpu.description);
        json_add_integer(arena, entry, "memory_bytes", gpu.memory_bytes);
        json_add_number(arena, entry, "bandwidth_bytes_per_s", gpu.bandwidth_bytes_per_s);
        json_add_number(arena, entry, "fp16_flops", gpu.fp16_flops);
        json_add_number(arena, entry, "fp8_flops", gpu.fp8_flops);
        json_add_number(arena, entry, "fp4_flops", gpu.fp4_flops);
        json_add_integer(arena, entry, "gpus_per_node", gpu.gpus_per_node);
        json_add_string(arena, entry, "link", gpu.link);
    }
    return true;
}

bool list_models(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    cJSON *list = start_list(arena, "models", result);
    for (size_t i = 0; i < catalogue_count(CATALOGUE_LLMS); i++) {
        const CatalogueEntry found = catalogue_entry(arena, CATALOGUE_LLMS, i);
        Llm llm;
        if (!llm_parse(arena, found.name, found.text, strlen(found.text), &llm, error)) {
            return false;
        }
        cJSON *entry = add_entry(arena, list, found.name, llm_describe(arena, &llm));
        json_add_integer(arena, entry, "parameters", llm_parameters(&llm));
        json_add_integer(arena, entry, "max_model_len", llm.max_position);
    }
    return true;
}

static void add_parameters(Arena *arena, cJSON *entry, const KvsimParameter *first)
{
    cJSON *parameters = json_add_array(arena, entry, "parameters");
    for (const KvsimParameter *at = first; at != NULL && at->name != NULL; at++) {
        cJSON *parameter = add_entry(arena, parameters, at->name, at->help);
        if (at->choices == NULL) {
            json_add_number(arena, parameter, "default", at->fallback);
            continue;
        }
        size_t count = 0;
        char **choices = text_split(arena, at->choices, '|', &count);
        json_add_string(arena, parameter, "default", choices[MIN((size_t)at->fallback, count - 1)]);
        json_add_string(arena, parameter, "choices", at->choices);
    }
}

static void add_component(Arena *arena, cJSON *list, const KvsimPart *component)
{
    cJSON *entry = add_entry(arena, list, component->name, component->summary);
    json_add_string(arena, entry, "decision",
                    component->decision == KVSIM_COMMON ? "shared"
                                                        : decision_name(component->decision));
    json_add_bool(arena, entry, "sees_future", component->sees_future);
    add_parameters(arena, entry, component->parameters);
}

bool list_policies(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Plugins plugins;
    if (!plugins_load(arena, study->scenario, &plugins, error)) {
        return false;
    }
    const Registry registry = plugins.registry;
    cJSON *list = start_list(arena, "policies", result);
    for (const KvsimPolicy **policy = registry.policies; *policy != NULL; policy++) {
        add_entry(arena, list, (*policy)->name, (*policy)->summary);
    }
    cJSON *components = json_add_array(arena, *result, "parts");
    for (KvsimDecision decision = 0; decision <= KVSIM_COMMON; decision++) {
        for (const KvsimPart **at = registry.components; *at != NULL; at++) {
            const KvsimPart *component = *at;
            if (component->decision != decision) {
                continue;
            }
            add_component(arena, components, component);
            if (registry_component_as_policy(&registry, component->name) == component) {
                add_entry(arena, list, component->name, component->summary);
            }
        }
    }
    return true;
}

bool list_routers(const Study *study, cJSON **result, KvsimError *error)
{
    Arena *arena = study->arena;
    Plugins plugins;
    if (!plugins_load(arena, study->scenario, &plugins, error)) {
        return false;
    }
    cJSON *list = start_list(arena, "routers", result);
    for (size_t i = 0; i < plugins.routers.count; i++) {
        const KvsimRouter *router = &plugins.routers.items[i];
        add_parameters(arena, add_entry(arena, list, router->name, router->summary),
                       router->parameters);
    }
    return true;
}

bool list_formats(const Study *study, cJSON **result, KvsimError *error)
{
    (void)error;
    cJSON *list = start_list(study->arena, "formats", result);
    for (size_t i = 0; trace_format_at(i) != NULL; i++) {
        const TraceFormatInfo *format = trace_format_at(i);
        json_add_bool(study->arena, add_entry(study->arena, list, format->name, format->summary),
                      "checked_on_real_files", format->checked_on_real_files);
    }
    return true;
}
