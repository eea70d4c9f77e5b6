/* Step times from a GPU's datasheet. */
#ifndef MODELS_STEP_ESTIMATE_H
#define MODELS_STEP_ESTIMATE_H

#include "models/deployment.h"

/* How far vLLM falls short of a datasheet. One set serves every GPU and model. */
typedef struct {
    double weight_bandwidth, kv_bandwidth;                  /* shares of the memory bandwidth */
    double matmul_flops, fp8_matmul_flops, attention_flops; /* shares of the peak rate */
    double link_bandwidth;                                  /* share, in an all-reduce */
    double serial_share;                                    /* as in KvsimStepModel */
    double mixed_kv_share;   /* how much longer KV reads take in a step that also prefills */
    double layer_s;          /* to start one layer's kernels */
    double all_reduce_s;     /* the latency of one */
    double layer_sequence_s; /* in each layer, for each request in the batch */
    double host_s;           /* the scheduler's share of a step, which async scheduling hides */
} Efficiency;

/* The fit to measured runs. `make validate` repeats it. */
extern const Efficiency DATASHEET_EFFICIENCY;
/* Its relative error on a GPU that was left out of that fit. */
extern const double DATASHEET_ERROR;
/* The same on a T4, which stands for GPUs that are too old for bfloat16. */
extern const double OLD_GPU_ERROR;

KvsimStepModel step_estimate(const Deployment *deployment, const Efficiency *efficiency,
                             bool async_scheduling);

#endif
