/* A GPU's datasheet. */
#ifndef MODELS_GPU_H
#define MODELS_GPU_H

#include "sim/base/arena.h"

#define BYTES_PER_GIB 1073741824.0
/* Sizes stop here, so that a few of them add up within 64 bits. */
#define MAX_SIZE_BYTES 1e18

/* What `vllm serve` defaults to below 70 GiB, and on an A100. */
enum {
    SMALL_GPU_MAX_NUM_SEQS = 256,
    SMALL_GPU_MAX_NUM_BATCHED_TOKENS = 2048
};

/* From this much memory, both vLLM and SGLang double their token budgets. */
enum {
    LARGEST_GPU_GIB = 160,
    LARGEST_GPU_BUDGET_TOKENS = 16384
};

typedef enum {
    GPU_NVIDIA,
    GPU_AMD
} GpuVendor;

typedef struct {
    const char *name;
    const char *description;
    GpuVendor vendor;
    const char *generation; /* turing, ampere, ada, hopper, blackwell, cdna3 or cdna4 */
    int64_t memory_bytes;   /* as CUDA reports it, which is less than nvidia-smi does */
    double bandwidth_bytes_per_s;
    double fp16_flops, fp8_flops, fp4_flops; /* dense; 0 where it has no such units */
    bool has_bfloat16;
    double host_bytes_per_s; /* one way */
    const char *link;        /* to the other GPUs of a replica */
    double link_bytes_per_s; /* one way */
    bool link_is_pcie;
    int32_t gpus_per_node;      /* that the link joins: a server, or an NVLink domain */
    double network_bytes_per_s; /* one GPU's share of the link between nodes, one way */
    int32_t max_num_seqs, max_num_batched_tokens; /* what `vllm serve` defaults to on it */
} Gpu;

bool gpu_parse(Arena *arena, const char *name, const char *text, size_t length, Gpu *gpu,
               KvsimError *error);

bool gpu_is(const Gpu *gpu, const char *generation); /* false for NULL */

#endif
