#include "models/gpu.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "models/fields.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    LARGE_GPU_GIB = 70, /* from here up, `vllm serve` defaults to the next two */
    LARGE_GPU_MAX_NUM_SEQS = 1024,
    LARGE_GPU_MAX_NUM_BATCHED_TOKENS = 8192,
    PCIE_4_X16_GB_S = 32,
    NETWORK_GB_S = 50, /* a 400 Gb/s adapter for each GPU */
    GPUS_PER_SERVER = 8,
    GPUS_PER_NVL72_RACK = 72
};

/* Below this 16-bit rate lie Hopper and CDNA 3, and above it their successors. */
static const double NEXT_GENERATION_FLOPS = 1.8e15;

static const char *generation_from_figures(const Gpu *gpu)
{
    const bool is_newest = gpu->fp16_flops > NEXT_GENERATION_FLOPS;
    if (gpu->vendor == GPU_AMD) {
        return is_newest ? "cdna4" : "cdna3";
    }
    if (gpu->fp8_flops == 0) {
        return gpu->has_bfloat16 ? "ampere" : "turing";
    }
    return is_newest ? "blackwell" : gpu->link_is_pcie ? "ada" : "hopper";
}

bool gpu_is(const Gpu *gpu, const char *generation)
{
    return gpu != NULL && strcmp(gpu->generation, generation) == 0;
}

/* A datasheet that leaves these keys out gets what its other figures imply. */
static void read_platform(Fields *fields, Gpu *gpu)
{
    static const char *const generations[] = {"turing",    "ampere", "ada",  "hopper",
                                              "blackwell", "cdna3",  "cdna4"};
    const bool seems_amd =
        strcasecmp(gpu->link, "XGMI") == 0 || text_starts_with(gpu->description, "AMD");
    const char *vendor = field_text(fields, "vendor", seems_amd ? "amd" : "nvidia");
    gpu->vendor = strcasecmp(vendor, "amd") == 0 ? GPU_AMD : GPU_NVIDIA;
    if (gpu->vendor != GPU_AMD && strcasecmp(vendor, "nvidia") != 0) {
        fields_fail(fields, "\"vendor\" must be nvidia or amd");
    }
    gpu->generation = field_text(fields, "generation", generation_from_figures(gpu));
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(generations); i++) {
        known |= gpu_is(gpu, generations[i]);
    }
    if (!known) {
        fields_fail(fields, "\"generation\" must be turing, ampere, ada, hopper, blackwell, cdna3 "
                            "or cdna4");
    }
    const bool has_fp4 = gpu_is(gpu, "blackwell") || gpu_is(gpu, "cdna4");
    gpu->fp4_flops =
        1e12 * field_number(fields, "fp4_tflops", 0, 1e8, has_fp4 ? 2e-12 * gpu->fp8_flops : 0);
    const bool is_rack =
        gpu_is(gpu, "blackwell") && text_starts_with(gpu->description, "NVIDIA GB");
    gpu->gpus_per_node = (int32_t)field_count_or(fields, "gpus_per_node", 4096,
                                                 is_rack ? GPUS_PER_NVL72_RACK : GPUS_PER_SERVER);
    gpu->network_bytes_per_s = 1e9 * field_number(fields, "network_gb_s", 0.1, 1e6, NETWORK_GB_S);
}

static void read_gpu(Fields *fields, Gpu *gpu)
{
    fields_allow_only(fields, "schema description memory_gib bandwidth_gb_s fp16_tflops fp8_tflops "
                              "bfloat16 host_gb_s link link_gb_s large_batches vendor generation "
                              "fp4_tflops gpus_per_node network_gb_s");
    if (field_count_or(fields, "schema", INT32_MAX, 1) != 1) {
        fields_fail(fields, "its \"schema\" is newer than this kvsim reads; upgrade kvsim");
    }
    gpu->description = field_text(fields, "description", "");
    const double memory_gib = field_number(fields, "memory_gib", 0.1, 1e5, REQUIRED_NUMBER);
    gpu->memory_bytes = llround(memory_gib * BYTES_PER_GIB);
    gpu->bandwidth_bytes_per_s =
        1e9 * field_number(fields, "bandwidth_gb_s", 1, 1e7, REQUIRED_NUMBER);
    gpu->fp16_flops = 1e12 * field_number(fields, "fp16_tflops", 0.1, 1e7, REQUIRED_NUMBER);
    gpu->fp8_flops = 1e12 * field_number(fields, "fp8_tflops", 0, 1e7, 0);
    gpu->has_bfloat16 = field_flag(fields, "bfloat16", true);
    const double host_gb_s = field_number(fields, "host_gb_s", 0.1, 1e6, PCIE_4_X16_GB_S);
    gpu->host_bytes_per_s = 1e9 * host_gb_s;
    gpu->link_bytes_per_s = 1e9 * field_number(fields, "link_gb_s", 0.1, 1e6, host_gb_s);
    gpu->link = field_text(fields, "link", "PCIe");
    gpu->link_is_pcie = strncasecmp(gpu->link, "PCIe", 4) == 0;
    const bool large_batches = field_flag(fields, "large_batches", memory_gib >= LARGE_GPU_GIB);
    gpu->max_num_seqs = large_batches ? LARGE_GPU_MAX_NUM_SEQS : SMALL_GPU_MAX_NUM_SEQS;
    gpu->max_num_batched_tokens =
        large_batches ? LARGE_GPU_MAX_NUM_BATCHED_TOKENS : SMALL_GPU_MAX_NUM_BATCHED_TOKENS;
    read_platform(fields, gpu);
}

bool gpu_parse(Arena *arena, const char *name, const char *text, size_t length, Gpu *gpu,
               KvsimError *error)
{
    cJSON *document = NULL;
    if (!json_parse(arena, name, text, length, &document, error)) {
        return false;
    }
    Fields fields = fields_of(document, error);
    *gpu = (Gpu){.name = name};
    read_gpu(&fields, gpu);
    if (fields.failed) {
        error_prefix(error, "%s", name);
    }
    return !fields.failed;
}
