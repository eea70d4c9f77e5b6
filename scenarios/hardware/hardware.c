/* Reads the model, the GPU and the profile that a scenario names. */
#include "scenarios/hardware/hardware.h"

#include <string.h>
#include <sys/stat.h>

#include "models/catalogue.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/unused.h"

/* Of the host link's nominal rate, what a large copy from pinned memory reaches. */
static const double HOST_LINK_SHARE = 0.8;

/* What results call a file: its name, or for a config.json that of its folder. */
static const char *short_name(Arena *arena, const char *path)
{
    const char *base = path_base(path);
    if (strcmp(base, "config.json") == 0) {
        return path_base(path_folder(arena, path));
    }
    const char *dot = strrchr(base, '.');
    return dot != NULL && strcmp(dot, ".json") == 0 ? text_copy(arena, base, (size_t)(dot - base))
                                                    : base;
}

typedef struct {
    const char *name;
    const char *source; /* for messages */
    const char *text;
    size_t length;
} Document;

static bool read_document(Arena *arena, const char *path, Document *document, KvsimError *error)
{
    path = path_of_document(arena, path);
    Text text = {.arena = arena};
    if (!file_read_text(arena, path, &text, error)) {
        return false;
    }
    *document = (Document){short_name(arena, path), path, text_string(&text), text.length};
    return text.length > 0 || FAIL(error, "%s is empty", path);
}

static bool find_document(Arena *arena, Catalogue catalogue, const char *name, Document *document,
                          KvsimError *error)
{
    if (name[0] == '/') {
        return read_document(arena, name, document, error);
    }
    CatalogueEntry entry;
    if (catalogue_find(arena, catalogue, name, &entry)) {
        *document = (Document){entry.name, entry.name, entry.text, strlen(entry.text)};
        return true;
    }
    const bool is_llm = catalogue == CATALOGUE_LLMS;
    const char *nearest = catalogue_nearest(arena, catalogue, name);
    return FAIL(
        error, "\"%.200s\" is neither a file nor a known %s%s See `kvsim list %s`, or give %s",
        name, is_llm ? "model" : "GPU",
        nearest != NULL ? text_format(arena, "; did you mean %s?", nearest) : ".",
        is_llm ? "models" : "gpus", is_llm ? "the path of its config.json" : "a datasheet in JSON");
}

/* NVIDIA's ModelOpt may say how a checkpoint is quantized only in a file beside its config. */
static bool load_quantization_beside(Arena *arena, const char *config_path, Llm *llm,
                                     KvsimError *error)
{
    const char *path = path_join(arena, path_folder(arena, config_path), "hf_quant_config.json");
    struct stat status;
    cJSON *document = NULL;
    if (llm->weights.bits > 0 || strcmp(path_base(config_path), "config.json") != 0 ||
        stat(path, &status) != 0) {
        return true;
    }
    if (!file_read_json(arena, path, &document, error)) {
        return false;
    }
    const cJSON *nested = json_at(document, "quantization");
    if (weight_format_of_config(nested != NULL ? nested : document, llm->layer_count, &llm->weights,
                                error)) {
        return true;
    }
    error_prefix(error, "%s", path);
    return false;
}

/* Both leave the deployment as it is if `name` is NULL. */
static bool load_llm(Arena *arena, const char *name, Deployment *deployment, KvsimError *error)
{
    if (name == NULL) {
        return true;
    }
    Document document;
    Llm *llm = ARENA_NEW(arena, Llm);
    if (!find_document(arena, CATALOGUE_LLMS, name, &document, error) ||
        !llm_parse(arena, document.source, document.text, document.length, llm, error) ||
        !load_quantization_beside(arena, document.source, llm, error)) {
        return false;
    }
    llm->name = document.name;
    deployment->llm = llm;
    return true;
}

static bool load_gpu(Arena *arena, const char *name, Deployment *deployment, KvsimError *error)
{
    if (name == NULL) {
        return true;
    }
    Document document;
    Gpu *gpu = ARENA_NEW(arena, Gpu);
    if (!find_document(arena, CATALOGUE_GPUS, name, &document, error) ||
        !gpu_parse(arena, document.source, document.text, document.length, gpu, error)) {
        return false;
    }
    gpu->name = document.name;
    deployment->gpu = gpu;
    return true;
}

static bool load_profile(Arena *arena, const char *path, Hardware *hardware, KvsimError *error)
{
    if (path == NULL) {
        return true;
    }
    cJSON *document = NULL;
    Profile *profile = ARENA_NEW(arena, Profile);
    if (!file_read_json(arena, path, &document, error)) {
        return false;
    }
    if (!profile_from_json(document, profile, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    hardware->profile = profile;
    return true;
}

/* The option, or else the catalogue entry that the profile was made for. */
static const char *name_to_load(Arena *arena, const Scenario *scenario, const Profile *profile,
                                Catalogue catalogue)
{
    const bool is_llm = catalogue == CATALOGUE_LLMS;
    const char *given = scenario_text(scenario, is_llm ? "model" : "gpu");
    if (given != NULL || profile == NULL) {
        return given;
    }
    CatalogueEntry entry;
    const char *made_for = is_llm ? profile->subject.model : profile->subject.gpu;
    return catalogue_find(arena, catalogue, made_for, &entry) ? entry.name : NULL;
}

static void warn_of_limits(const Scenario *scenario, const Deployment *deployment, Notes *notes)
{
    if (deployment->llm->weights.quantizes_kv &&
        strcmp(scenario_text(scenario, "kv-cache-dtype"), "auto") == 0) {
        notes_warn(notes,
                   "%s asks for a quantized KV cache, which recent vLLM then uses, and this does "
                   "not. Give --kv-cache-dtype as your server logs it: fp8 doubles the pool.",
                   deployment->llm->name);
    }
    if (deployment_emulates_fp8_weights(deployment)) {
        notes_warn(notes,
                   "%s has no FP8 units: FP8 weights save memory on it, and are given no speed.",
                   deployment->gpu->name);
    }
    if (deployment_emulates_fp8_kv(deployment)) {
        notes_warn(
            notes,
            "%s has no FP8 units: an FP8 KV cache saves memory on it, and is given no speed. "
            "It may be much slower: on a real T4 it halved the requests delivered.",
            deployment->gpu->name);
    }
    if (deployment->llm->unsized_tower) {
        notes_warn(notes,
                   "%s has an image or audio encoder whose weights are not counted, so the real "
                   "pool is somewhat smaller.",
                   deployment->llm->name);
    }
}

static bool deploy(Arena *arena, const Scenario *scenario, Hardware *hardware, KvsimError *error)
{
    Deployment *deployment = &hardware->deployment;
    const char *dtype = scenario_text(scenario, "dtype");
    const char *kv_cache_dtype = scenario_text(scenario, "kv-cache-dtype");
    if (scenario_has(scenario, "kv-bytes-per-token")) {
        return FAIL(error, "--kv-bytes-per-token stands in for --model; give only one of them");
    }
    hardware->draft = (Deployment){
        .gpu = deployment->gpu, .tensor_parallel_size = 1, .pipeline_parallel_size = 1};
    return deployment_set_types(deployment, dtype, scenario_text(scenario, "quantization"),
                                kv_cache_dtype, error) &&
           deployment_check_split(deployment, error) &&
           load_llm(arena, scenario_text(scenario, "draft-model"), &hardware->draft, error) &&
           (hardware->draft.llm == NULL ||
            deployment_set_types(&hardware->draft, dtype, "auto", kv_cache_dtype, error));
}

bool hardware_load(Arena *arena, const Scenario *scenario, Hardware *hardware, Notes *notes,
                   KvsimError *error)
{
    const int32_t ranks = (int32_t)scenario_integer(scenario, "tensor-parallel-size");
    const int32_t stages = (int32_t)scenario_integer(scenario, "pipeline-parallel-size");
    *hardware =
        (Hardware){.deployment = {.tensor_parallel_size = ranks, .pipeline_parallel_size = stages},
                   .gpus_per_replica = ranks * stages,
                   .default_max_num_seqs = SMALL_GPU_MAX_NUM_SEQS,
                   .default_max_num_batched_tokens = SMALL_GPU_MAX_NUM_BATCHED_TOKENS};
    Deployment *deployment = &hardware->deployment;
    if (!load_profile(arena, scenario_text(scenario, "profile"), hardware, error) ||
        !load_llm(arena, name_to_load(arena, scenario, hardware->profile, CATALOGUE_LLMS),
                  deployment, error) ||
        !load_gpu(arena, name_to_load(arena, scenario, hardware->profile, CATALOGUE_GPUS),
                  deployment, error)) {
        return false;
    }
    if (deployment->gpu != NULL) {
        hardware->default_max_num_seqs = deployment->gpu->max_num_seqs;
        hardware->default_max_num_batched_tokens = deployment->gpu->max_num_batched_tokens;
        hardware->host_bytes_per_s = deployment->gpu->host_bytes_per_s * HOST_LINK_SHARE * ranks;
    }
    if (deployment->llm == NULL && hardware->profile != NULL) {
        return FAIL(error,
                    "--profile needs --model: its model is not in the catalogue, so give that "
                    "config.json again");
    }
    if (deployment->llm == NULL) {
        return refuse_unused(arena, scenario,
                             "dtype quantization kv-cache-dtype max-lora-rank draft-model",
                             "needs --model", error);
    }
    hardware->default_max_model_len = (int32_t)deployment->llm->max_position;
    if (!deploy(arena, scenario, hardware, error)) {
        return false;
    }
    warn_of_limits(scenario, deployment, notes);
    return true;
}

void hardware_describe(Arena *arena, const Hardware *hardware, cJSON *object)
{
    static const char *const sources[] = {[STEPS_CONSTANT] = "constant",
                                          [STEPS_DATASHEET] = "datasheet",
                                          [STEPS_CALIBRATED] = "calibrated",
                                          [STEPS_RESCALED] = "rescaled"};
    const Deployment *deployment = &hardware->deployment;
    json_add_string(arena, object, "model", deployment->llm != NULL ? deployment->llm->name : NULL);
    json_add_string(arena, object, "gpu", deployment->gpu != NULL ? deployment->gpu->name : NULL);
    json_add_integer(arena, object, "gpus_per_replica", hardware->gpus_per_replica);
    cJSON *step_time = json_add_object(arena, object, "step_time");
    json_add_string(arena, step_time, "source", sources[hardware->step_source]);
    json_add_number(arena, step_time, "error", hardware->step_error);
    json_add_string(arena, step_time, "label", hardware->step_label);
}
