#include "scenarios/import/operators.h"

#include <math.h>
#include <string.h>

#include "models/gpu.h"
#include "scenarios/import/gpu_label.h"
#include "scenarios/import/router_config.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "traces/text/yaml.h"

/* KServe's spec and its prefill, or llm-d's decode and prefill. */
static bool read_role(ManifestReader *reader, const cJSON *role, bool of_prefillers,
                      Surroundings around)
{
    if (!cJSON_IsObject(role) || cJSON_IsFalse(json_at(role, "create"))) {
        return true;
    }
    const cJSON *containers = json_at(role, "containers");
    containers = containers != NULL ? containers : json_at(role, "template.containers");
    const cJSON *chosen = cJSON_GetArrayItem(containers, 0);
    const cJSON *container = NULL;
    cJSON_ArrayForEach (container, containers) {
        const char *name = json_string_at(container, "name", "");
        chosen = words_include("main vllm modelserver", ' ', name) ? container : chosen;
    }
    around.of_prefillers = of_prefillers;
    around.replicas = yaml_number_at(role, "replicas", 1);
    around.parallelism = json_at(role, "parallelism");
    const char *offload =
        json_string_at(role, "kvCacheOffloading.cpu",
                       json_string_at(role, "workload.kvCacheOffloading.cpu", NULL));
    double bytes = 0;
    if (offload != NULL &&
        quantity_parse(OPTION_BYTES, text_format(reader->server->arena, "%sB", offload), &bytes,
                       &(KvsimError){0})) {
        cJSON *flags = json_object(reader->server->arena);
        json_add_number(reader->server->arena, flags, "kv-offloading-size", bytes / BYTES_PER_GIB);
        around.flags = flags;
    }
    return manifest_read_container(reader, chosen, true, around);
}

/* The name that clients use may be any alias, and the weights' address any folder. */
static const char *model_among(Arena *arena, const cJSON *model)
{
    const char *uri = json_string_at(model, "uri", NULL);
    return uri != NULL && model_option_of(arena, uri) != NULL ? uri
                                                              : json_string_at(model, "name", uri);
}

/* KServe's InferenceService, whose Hugging Face and vLLM runtimes pass their arguments to vLLM. */
static bool read_predictor(ManifestReader *reader, const cJSON *predictor, Surroundings around)
{
    Arena *arena = reader->server->arena;
    const cJSON *model = json_at(predictor, "model");
    const char *runtime = text_format(arena, "%s %s", json_string_at(model, "modelFormat.name", ""),
                                      json_string_at(model, "runtime", ""));
    if (strstr(runtime, "huggingface") == NULL && strstr(runtime, "vllm") == NULL &&
        strstr(runtime, "vLLM") == NULL) {
        return true;
    }
    cJSON *flags = json_object(arena);
    json_add_copy(arena, flags, "tensor-parallel-size",
                  json_at(predictor, "workerSpec.tensorParallelSize"));
    json_add_copy(arena, flags, "pipeline-parallel-size",
                  json_at(predictor, "workerSpec.pipelineParallelSize"));
    around.flags = flags;
    around.model = json_string_at(model, "storageUri", NULL);
    around.replicas = fmax(yaml_number_at(predictor, "minReplicas", 1), 1);
    if (yaml_number_at(predictor, "maxReplicas", 0) > around.replicas) {
        server_assume(reader->server,
                      "%s scales up to %.0f replicas, and is taken to run its minimum.",
                      reader->name, yaml_number_at(predictor, "maxReplicas", 0));
    }
    return manifest_read_container(reader, model, true, around);
}

/* An item of the chart's modelSpec, or the spec of the operator's VLLMRuntime, which parts the same
 * keys among several objects. A vllmConfig that does not turn prefix caching on turns it off. */
static bool read_production_stack(ManifestReader *reader, const cJSON *spec, Surroundings around)
{
    static const char *const names[][2] = {{"modelURL", "model"},
                                           {"maxModelLen", "max-model-len"},
                                           {"tensorParallelSize", "tensor-parallel-size"},
                                           {"pipelineParallelSize", "pipeline-parallel-size"},
                                           {"maxNumSeqs", "max-num-seqs"},
                                           {"gpuMemoryUtilization", "gpu-memory-utilization"},
                                           {"dtype", "dtype"},
                                           {"enableLoRA", "enable-lora"},
                                           {"maxLoras", "max-loras"},
                                           {"enableChunkedPrefill", "enable-chunked-prefill"}};
    Arena *arena = reader->server->arena;
    const cJSON *config = json_at(spec, "vllmConfig");
    const cJSON *model = json_at(spec, "model.modelURL") != NULL ? json_at(spec, "model") : spec;
    const cJSON *lmcache = json_at(spec, model != spec ? "lmCacheConfig" : "lmcacheConfig");
    cJSON *flags = json_object(arena);
    cJSON *container = json_object(arena);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_add_copy(arena, flags, names[i][1],
                      json_at(json_at(config, names[i][0]) != NULL ? config : model, names[i][0]));
    }
    if (cJSON_IsObject(config)) {
        json_add_bool(arena, flags, "enable-prefix-caching",
                      cJSON_IsTrue(json_at(config, "enablePrefixCaching")));
    }
    const char *offload_gb = yaml_text(json_at(lmcache, "cpuOffloadingBufferSize"));
    if (cJSON_IsTrue(json_at(lmcache, "enabled")) && offload_gb != NULL) {
        json_add_string(arena, flags, "kv-transfer-config",
                        "{\"kv_connector\":\"LMCacheConnectorV1\",\"kv_role\":\"kv_both\"}");
        json_add_string(arena, json_add_object(arena, container, "env"),
                        "LMCACHE_MAX_LOCAL_CPU_SIZE", offload_gb);
    }
    const char *tag = yaml_text(json_at(spec, "tag"));
    json_add_string(arena, container, "image",
                    text_format(arena, "%s:%s", json_string_at(spec, "repository", ""),
                                tag != NULL ? tag : ""));
    json_add_copy(arena, container, "args", json_at(config, "extraArgs"));
    around.flags = flags;
    around.gpu = gpu_label_in(spec);
    around.replicas =
        yaml_number_at(spec, "replicaCount", yaml_number_at(spec, "deploymentConfig.replicas", 1));
    return manifest_read_container(reader, container, true, around);
}

bool operators_read(ManifestReader *reader, const cJSON *node, Surroundings around, bool *known)
{
    Arena *arena = reader->server->arena;
    const ServerSource source = {reader->name, TRUST_MANIFEST, false};
    const char *kind = json_string_at(node, "kind", "");
    const cJSON *spec = json_at(node, "spec");
    *known = true;
    if (strcmp(kind, "LLMInferenceService") == 0) {
        around.model = model_among(arena, json_at(spec, "model"));
        if (json_at(spec, "router.scheduler") != NULL) {
            router_config_assume_llm_d(reader->server, source);
        }
        return read_role(reader, spec, false, around) &&
               read_role(reader, json_at(spec, "prefill"), true, around);
    }
    if (json_at(node, "modelArtifacts") != NULL) {
        around.model = model_among(arena, json_at(node, "modelArtifacts"));
        return read_role(reader, json_at(node, "decode"), false, around) &&
               read_role(reader, json_at(node, "prefill"), true, around);
    }
    if (strcmp(kind, "InferenceService") == 0 && json_at(spec, "predictor.model") != NULL) {
        return read_predictor(reader, json_at(spec, "predictor"), around);
    }
    if (cJSON_IsString(json_at(node, "modelURL")) ||
        cJSON_IsString(json_at(node, "model.modelURL"))) {
        return read_production_stack(reader, node, around);
    }
    *known = false;
    return true;
}
