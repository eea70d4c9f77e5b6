#include "scenarios/hardware/documents.h"

#include <string.h>
#include <sys/stat.h>

#include "models/catalogue.h"
#include "scenarios/parse/files.h"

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
    bool is_assumed; /* these two as in CatalogueEntry */
    const char *hub_name;
} Document;

static bool read_document(Arena *arena, const char *path, Document *document, KvsimError *error)
{
    path = path_of_document(arena, path);
    Text text = {.arena = arena};
    if (!file_read_text(arena, path, &text, error)) {
        return false;
    }
    *document =
        (Document){short_name(arena, path), path, text_string(&text), text.length, false, NULL};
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
        *document = (Document){entry.name,         entry.name,       entry.text,
                               strlen(entry.text), entry.is_assumed, entry.hub_name};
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
static bool read_quantization_beside(Arena *arena, const char *config_path, cJSON **quantization,
                                     KvsimError *error)
{
    static const char ending[] = "config.json";
    const size_t length = strlen(config_path);
    if (!text_ends_with(config_path, ending)) {
        return true;
    }
    const char *path =
        text_format(arena, "%.*shf_quant_config.json", (int)(length - strlen(ending)), config_path);
    struct stat status;
    return stat(path, &status) != 0 || file_read_json(arena, path, quantization, error);
}

bool load_llm(Arena *arena, const char *name, const cJSON *overrides, Llm **llm, Notes *notes,
              KvsimError *error)
{
    Document document;
    cJSON *config = NULL;
    cJSON *quantization = NULL;
    if (!find_document(arena, CATALOGUE_LLMS, name, &document, error) ||
        !llm_parse_config(arena, document.source, document.text, document.length, &config, error) ||
        !read_quantization_beside(arena, document.source, &quantization, error)) {
        return false;
    }
    if (overrides != NULL && !cJSON_IsObject(overrides)) {
        return FAIL(error, "--hf-overrides must be a JSON object of config keys");
    }
    if (cJSON_IsObject(config)) {
        llm_override_config(arena, config, overrides);
    }
    *llm = ARENA_NEW(arena, Llm);
    if (!llm_read(arena, config, quantization, *llm, error)) {
        error_prefix(error, "%s%s", document.source,
                     overrides != NULL ? " with --hf-overrides" : "");
        return false;
    }
    (*llm)->name = document.name;
    if (name[0] == '/' || document.hub_name != NULL) {
        (*llm)->hub_name = document.hub_name;
    }
    if (document.is_assumed) {
        notes_add(notes,
                  "The layers of %s are all assumed to be in %s. Its own config.json would tell "
                  "which are left in 16 bits, and whether it asks for an FP8 KV cache.",
                  document.name, (*llm)->weights.name);
    }
    return true;
}

bool load_gpu(Arena *arena, const char *name, Deployment *deployment, KvsimError *error)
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
