/* The datasheet estimate: as shipped, and with each GPU in turn left out of the fit of its
 * constants. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/studies/calibration/least_squares.h"
#include "models/step_estimate.h"
#include "tests/validate/validation.h"

enum {
    H100 = TIMED_RUNS, /* the other GPUs are numbered as in timed_runs */
    GPUS,
    NO_GPU = GPUS
};
enum {
    TTFT,
    TPOT,
    LATENCY /* only the timed runs have it */
};

#define CONSTANT(field, prior, deviation)                                                          \
    {                                                                                              \
#field, offsetof(Efficiency, field), prior, deviation                                      \
    }

/* Round figures for what kernels commonly reach, and how far off each may be, as a logarithm. */
static const struct {
    const char *name;
    size_t offset;
    double prior, deviation;
} constants[] = {
    CONSTANT(weight_bandwidth, 0.88, 0.05),
    CONSTANT(kv_bandwidth, 0.88, 0.05),
    CONSTANT(matmul_flops, 0.8, 0.15),
    CONSTANT(fp8_matmul_flops, 0.65, 0.15),
    CONSTANT(attention_flops, 0.55, 0.2),
    CONSTANT(link_bandwidth, 0.6, 0.3),
    CONSTANT(serial_share, 0.2, 0.5),
    CONSTANT(layer_s, 30e-6, 0.5),
    CONSTANT(all_reduce_s, 10e-6, 0.5),
    CONSTANT(layer_sequence_s, 0.3e-6, 0.7),
    CONSTANT(host_s, 1e-3, 0.7),
    CONSTANT(mixed_kv_share, 0.5, 0.7),
};

typedef struct {
    Evidence measurements[GPUS];
    int left_out;
} Data;

/* ---- The measurements ---- */

static void add_trial(const Validation *validation, const Scenario *scenario,
                      Evidence *measurements)
{
    KvsimError error;
    Notes notes = {.arena = validation->arena};
    Evidence evidence;
    require(evidence_read(validation->arena, scenario, &notes, &evidence, &error), &error);
    VECTOR_PUSH(validation->arena, measurements, evidence.items[0]);
}

static void add_timed_run(const Validation *validation, const TimedRun *run, Evidence *measurements)
{
    Evidence timed = {0};
    Scenario *scenario = timed_run_scenario(validation, VALIDATE_OPTIONS, run);
    add_trial(validation, scenario, &timed);
    double sums[3] = {0};
    const double count = (double)timed.items[0].timings.count;
    for (size_t i = 0; i < timed.items[0].timings.count; i++) {
        const Timing *timing = &timed.items[0].timings.items[i];
        sums[TTFT] += timing->ttft_s;
        sums[TPOT] += timing_tpot_s(timing);
        sums[LATENCY] += timing->latency_s;
    }
    set_option(scenario, "observed",
               text_format(validation->arena, "ttft_s.mean=%g,tpot_s.mean=%g,latency_s.mean=%g",
                           sums[TTFT] / count, sums[TPOT] / count, sums[LATENCY] / count));
    add_trial(validation, scenario, measurements);
}

/* The source gives nominal lengths, and does not say how many requests a client sent. With lengths
 * exactly equal, simulated clients stay in step for ever, and the measured TTFTs show that the real
 * ones did not. So outputs vary by `spread`. Qwen3 ran on vLLM 0.12, which scheduled synchronously.
 */
static void add_closed_loop(const Validation *validation, const cJSON *row, double spread,
                            Evidence *measurements)
{
    const int requests_per_client = 10;
    const double clients = cell_number(row, "concurrency");
    const double output = cell_number(row, "output_tokens");
    const char *settings =
        strcmp(cell_text(row, "weights"), "fp8") == 0
            ? text_format(
                  validation->arena,
                  "\"quantization\": \"fp8\", \"kv_cache_dtype\": \"fp8\", \"max_num_seqs\": %g",
                  clients)
            : "\"async_scheduling\": false";
    const char *workload =
        text_format(validation->arena,
                    "{\"prompt_tokens\": %s, \"count\": %g, \"arrivals\": {\"clients\": %g}, "
                    "\"output_tokens\": {\"distribution\": \"uniform\", \"min\": %g, \"max\": %g}}",
                    cell_text(row, "input_tokens"), requests_per_client * clients, clients,
                    round(output * (1 - spread)), round(output * (1 + spread)));
    add_trial(
        validation,
        make_scenario(validation, VALIDATE_OPTIONS,
                      "\"model\": \"%s\", \"gpu\": \"h100-sxm\", \"tensor_parallel_size\": %s, "
                      "\"engine\": \"vllm-0.19\", \"enable_prefix_caching\": false, %s, "
                      "\"workload\": %s, \"observed\": [\"ttft_s.mean=%sms,tpot_s.mean=%sms\"]",
                      cell_text(row, "model"), cell_text(row, "tp"), settings, workload,
                      cell_text(row, "ttft_ms"), cell_text(row, "tpot_ms")),
        measurements);
}

/* ---- Fitting ---- */

static double *constant_in(Efficiency *efficiency, size_t index)
{
    return (double *)(void *)((char *)efficiency + constants[index].offset);
}

static Efficiency efficiency_at(const double *x)
{
    Efficiency efficiency;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        *constant_in(&efficiency, i) = constants[i].prior * exp(MAX(-3, MIN(x[i], 3)));
    }
    return efficiency;
}

/* The relative error of each of the measurement's figures. */
static double *errors_of(Arena *arena, const Measurement *measurement, const Efficiency *efficiency)
{
    const Plan *plan = &measurement->plan;
    const KvsimStepModel step =
        step_estimate(&plan->hardware.deployment, efficiency, plan->config.engine.async_scheduling);
    KvsimError error;
    Simulated simulated;
    require(measurement_replay(arena, measurement, &step, &simulated, &error), &error);
    for (size_t i = 0; i < measurement->figures.count; i++) {
        simulated.figures[i] = simulated.figures[i] / measurement->figures.items[i].value - 1;
    }
    return simulated.figures;
}

/* A timed run gives its TPOT and latency. The H100's rows give their TPOT, and together count as
 * one run for each of their six deployments. */
static bool residuals_at(void *context, Arena *scratch, const double *x, double *residuals,
                         KvsimError *error)
{
    (void)error;
    const double noise = 0.02;
    const Data *data = context;
    const Efficiency efficiency = efficiency_at(x);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        const Evidence *measurements = &data->measurements[gpu];
        const double weight = gpu == H100 ? sqrt(2 * 6 / (double)measurements->count) : 1;
        for (size_t i = 0; i < measurements->count && gpu != data->left_out; i++) {
            const double *errors = errors_of(scratch, &measurements->items[i], &efficiency);
            for (size_t figure = TPOT; figure < measurements->items[i].figures.count; figure++) {
                *residuals++ = weight * softened(log1p(errors[figure]) / noise, 2);
            }
        }
    }
    return true;
}

static Efficiency fit_without(const Validation *validation, Data *data, int left_out)
{
    double deviations[COUNT_OF(constants)];
    double x[COUNT_OF(constants)] = {0};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        deviations[i] = constants[i].deviation;
    }
    data->left_out = left_out;
    Problem problem = {.unknowns = COUNT_OF(constants),
                       .context = data,
                       .residuals = residuals_at,
                       .prior_deviations = deviations,
                       .spans = deviations};
    for (int gpu = 0; gpu < GPUS; gpu++) {
        problem.observations += gpu == left_out ? 0
                                : gpu == H100   ? data->measurements[gpu].count
                                                : 2;
    }
    KvsimError error;
    require(least_squares_solve(validation->arena, &problem, 0.2, x, NULL, &error), &error);
    return efficiency_at(x);
}

/* ---- Reporting ---- */

/* The median absolute error of a figure over the H100 rows of one model, or of both if it is NULL.
 */
static double closed_loop_error(const Validation *validation, const Data *data,
                                const Efficiency *efficiency, const char *model, size_t figure)
{
    VECTOR(double) errors = {0};
    for (size_t i = 0; i < data->measurements[H100].count; i++) {
        const Measurement *measurement = &data->measurements[H100].items[i];
        if (model == NULL || strcmp(measurement->plan.hardware.deployment.llm->name, model) == 0) {
            const double error =
                fabs(errors_of(validation->arena, measurement, efficiency)[figure]);
            VECTOR_PUSH(validation->arena, &errors, error);
        }
    }
    return median_of(errors.items, errors.count);
}

/* Returns the GPU's error: the larger of those that have a target. */
static double report_gpu(Validation *validation, const Data *data, int gpu,
                         const Efficiency *efficiency, bool left_out)
{
    Arena *arena = validation->arena;
    const char *how = left_out ? "left out of the fit" : "datasheet only";
    if (gpu != H100) {
        const double *errors = errors_of(arena, &data->measurements[gpu].items[0], efficiency);
        const double worst = MAX(fabs(errors[TPOT]), fabs(errors[LATENCY]));
        report(
            validation,
            text_format(arena, "%s, %s: mean TPOT, latency (and TTFT)", timed_runs[gpu].label, how),
            left_out ? NULL : "within 10%", worst <= 0.1, "%+.1f%%, %+.1f%% (%+.1f%%)",
            100 * errors[TPOT], 100 * errors[LATENCY], 100 * errors[TTFT]);
        return worst;
    }
    const double tpot = closed_loop_error(validation, data, efficiency, NULL, TPOT);
    for (size_t figure = TPOT + 1; figure-- > TTFT;) {
        report(validation,
               text_format(arena, "H100, %zu closed loops, %s: median %s error",
                           data->measurements[H100].count, how, figure == TPOT ? "TPOT" : "TTFT"),
               figure == TPOT && !left_out ? "under 8%" : NULL, tpot < 0.08,
               "%.1f%% (Qwen3-32B %.1f%%, Llama-70B FP8 %.1f%%)",
               100 * closed_loop_error(validation, data, efficiency, NULL, figure),
               100 * closed_loop_error(validation, data, efficiency, "qwen3-32b", figure),
               100 * closed_loop_error(validation, data, efficiency, "llama-3.1-70b", figure));
    }
    return tpot;
}

static void print_constants(Efficiency fitted)
{
    Efficiency shipped = DATASHEET_EFFICIENCY;
    puts("\n| constant | prior | fitted to all three GPUs | shipped |\n|---|---|---|---|");
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        printf("| `%s` | %.3g | %.3g | %.3g |\n", constants[i].name, constants[i].prior,
               *constant_in(&fitted, i), *constant_in(&shipped, i));
    }
}

void check_datasheet(Validation *validation)
{
    Data data = {0};
    Data in_step = {0};
    for (int gpu = 0; gpu < TIMED_RUNS; gpu++) {
        add_timed_run(validation, &timed_runs[gpu], &data.measurements[gpu]);
    }
    const cJSON *rows = read_rows(validation, "measured/h100-closed-loop.csv");
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        add_closed_loop(validation, row, 0.1, &data.measurements[H100]);
        add_closed_loop(validation, row, 0, &in_step.measurements[H100]);
    }
    for (int gpu = 0; gpu < GPUS; gpu++) {
        report_gpu(validation, &data, gpu, &DATASHEET_EFFICIENCY, false);
    }
    const double in_step_tpot =
        closed_loop_error(validation, &in_step, &DATASHEET_EFFICIENCY, NULL, TPOT);
    report(validation, "The same with every output of exactly equal length: TPOT (and TTFT)",
           "under 8%", in_step_tpot < 0.08, "%.1f%% (%.0f%%)", 100 * in_step_tpot,
           100 * closed_loop_error(validation, &in_step, &DATASHEET_EFFICIENCY, NULL, TTFT));
    double worst = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        const Efficiency fitted = fit_without(validation, &data, gpu);
        const double error = report_gpu(validation, &data, gpu, &fitted, true);
        worst = MAX(worst, error);
    }
    report(validation, "The worst error on a GPU that was left out",
           text_format(validation->arena, "the %.0f%% that `run` states", 100 * DATASHEET_ERROR),
           worst <= DATASHEET_ERROR, "%.1f%%", 100 * worst);
    print_constants(fit_without(validation, &data, NO_GPU));
}
