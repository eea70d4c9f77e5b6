#include "models/timing/error_bar.h"

#include <string.h>

#include "sim/base/numbers.h"

const ErrorBar MEASURED_ERRORS[RUNTIME_COUNT][KIND_COUNT] = {
#include "models/timing/error_bars.inc"
};

/* Judgements, since by definition no measurement can check them. The first is for a kind of
 * deployment that was measured only on other engines. */
static const double OTHER_ENGINE_WIDENING = 1.25;
static const double UNMEASURED_WIDENING = 1.5;
/* Of a T4, which stands for GPUs that are too old for bfloat16 and for the engines' fast kernels.
 */
static const ErrorBar OLD_GPU_ERROR = {0.6, 0.9};

DeploymentKind deployment_kind(const Deployment *deployment, bool disaggregated)
{
    const Llm *llm = deployment->llm;
    if (disaggregated || (llm->experts > 0 && deployment->data_parallel_size > 1)) {
        return KIND_SPREAD;
    }
    if (llm->latent_attention || llm_count_layers(llm, MIXER_STATE) > 0) {
        return KIND_LATENT_OR_STATE;
    }
    return llm->experts > 0 ? KIND_EXPERTS : KIND_DENSE;
}

static bool has_unmeasured_attention(const Llm *llm)
{
    bool found = llm->experts == 0 && llm_count_layers(llm, MIXER_FULL) < llm->layer_count;
    for (int64_t i = 0; i < llm->layer_count; i++) {
        found |= llm->layers[i].mixer == MIXER_CHUNKED || llm->layers[i].compress_ratio > 0;
    }
    return found;
}

static const char *unmeasured_feature(const Deployment *deployment, const StepSettings *settings)
{
    const Gpu *gpu = deployment->gpu;
    const WeightFormat *weights = &deployment->weights;
    const bool integer_weights = weights->bits > 0 && strstr(weights->name, "fp") == NULL;
    const struct {
        bool present;
        const char *name;
    } features[] = {
        {deployment->pipeline_parallel_size > 1, "pipeline parallelism"},
        {deployment->decode_context_parallel_size > 1, "decode context parallelism"},
        {settings->graph_tokens == 0, "eager mode"},
        {settings->dual_batch_overlap, "dual-batch overlap"},
        {deployment->tensor_parallel_size > 1 && gpu->link_is_pcie, "tensor parallelism over PCIe"},
        {has_unmeasured_attention(deployment->llm), "this kind of attention"},
        {deployment->dtype_bytes > 2 || integer_weights, "this format of weights"},
        {gpu->fp8_flops == 0, "this generation of GPU"},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (features[i].present) {
            return features[i].name;
        }
    }
    return NULL;
}

static ErrorBar widest_of_kind(DeploymentKind kind)
{
    ErrorBar widest = {0};
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        widest.tpot = MAX(widest.tpot, MEASURED_ERRORS[i][kind].tpot);
        widest.ttft = MAX(widest.ttft, MEASURED_ERRORS[i][kind].ttft);
    }
    return widest;
}

ErrorBar datasheet_error(const Deployment *deployment, const StepSettings *settings,
                         bool disaggregated, const char **unmeasured)
{
    if (!deployment->gpu->has_bfloat16) {
        *unmeasured = "this generation of GPU";
        return OLD_GPU_ERROR;
    }
    const DeploymentKind kind = deployment_kind(deployment, disaggregated);
    ErrorBar bar = MEASURED_ERRORS[runtime_of(deployment)][kind];
    *unmeasured = unmeasured_feature(deployment, settings);
    double widening = *unmeasured != NULL ? UNMEASURED_WIDENING : 1;
    if (bar.tpot == 0) {
        bar = widest_of_kind(kind);
        widening = MAX(widening, OTHER_ENGINE_WIDENING);
        *unmeasured = *unmeasured != NULL ? *unmeasured : "this kind of deployment on this engine";
    }
    return (ErrorBar){MIN(widening * bar.tpot, MAX_STEP_ERROR), widening * bar.ttft};
}
