#include "models/gpu.h"

#include <math.h>
#include <strings.h>

#include "models/fields.h"

enum {
    LARGE_GPU_GIB = 70, /* from here up, `vllm serve` defaults to the next two */
    LARGE_GPU_MAX_NUM_SEQS = 1024,
    LARGE_GPU_MAX_NUM_BATCHED_TOKENS = 8192,
    PCIE_4_X16_GB_S = 32
};

static void read_gpu(Fields *fields, Gpu *gpu)
{
    fields_allow_only(fields, "schema description memory_gib bandwidth_gb_s fp16_tflops fp8_tflops "
                              "bfloat16 host_gb_s link link_gb_s large_batches");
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
}

bool gpu_parse(Arena *arena, const char *name, const char *text, size_t length, Gpu *gpu,
               KvsimError *error)
{
    cJSON *document = NULL;
    if (!json_parse(arena, name, text, length, &document, error)) {
        return false;
    }
    Fields fields = {document, error, false};
    *gpu = (Gpu){.name = name};
    read_gpu(&fields, gpu);
    if (fields.failed) {
        error_prefix(error, "%s", name);
    }
    return !fields.failed;
}
