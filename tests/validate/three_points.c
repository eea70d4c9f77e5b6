/* `kvsim calibrate` on three of a deployment's measured points, judged on its others. */
#include <math.h>
#include <string.h>

#include "analysis/studies/calibration/step_fit.h"
#include "tests/validate/datasheet.h"
#include "tests/validate/refit.h"

enum {
    MIN_POINTS = 8,
    CHOSEN = 3
};

static const char *deployment_of(Arena *arena, const MeasuredPoint *point)
{
    return text_format(arena, "%s %s %s", cell_text(point->row, "source"),
                       cell_text(point->row, "engine_version"), row_deployment(arena, point->row));
}

static double clients_of(const MeasuredPoint *point)
{
    return cell_number(point->row, "concurrency");
}

/* As the manual advises: few clients and many with short prompts, and many with long ones. Short
 * outputs break ties, since they are the quickest to measure. */
static double suitability(const MeasuredPoint *point, size_t which)
{
    const double prompt = log(cell_number(point->row, "input_tokens"));
    const double clients = log(clients_of(point));
    const double scores[CHOSEN] = {-10 * prompt - clients, -10 * prompt + clients,
                                   10 * prompt - fabs(clients - log(32))};
    return scores[which] -
           3 * log(cell_number(point->row, "output_tokens") / 1000) *
               (cell_number(point->row, "output_tokens") > 1024) -
           1e-3 * fabs(cell_number(point->row, "output_tokens") - 512) / 512;
}

/* Moves the three that it chooses to the front. */
static Evidence choose_evidence(const Validation *validation, PointSet *own)
{
    Arena *arena = validation->arena;
    Evidence evidence = {0};
    for (size_t which = 0; which < CHOSEN; which++) {
        for (size_t i = which + 1; i < own->count; i++) {
            const MeasuredPoint *point = own->items[i];
            if (suitability(point, which) > suitability(own->items[which], which)) {
                own->items[i] = own->items[which];
                own->items[which] = point;
            }
        }
        const MeasuredPoint *point = own->items[which];
        const Scenario *scenario =
            make_scenario(validation, CALIBRATE_OPTIONS,
                          "%s, \"observed\": [\"tpot_s.mean=%g,client_ttft_s.mean=%g\"]",
                          point->scenario, point->measured.tpot_s, point->measured.ttft_s);
        KvsimError error;
        Evidence one;
        require(evidence_read(arena, scenario, &(Notes){.arena = arena}, &one, &error), &error);
        VECTOR_PUSH(arena, &evidence, one.items[0]);
    }
    return evidence;
}

typedef struct {
    Arena *arena;
    VECTOR(double) tpot, ttft;
    double within; /* of the error that the profile states */
} HeldOut;

static void judge_deployment(Validation validation, PointSet *own, HeldOut *held_out)
{
    Arena *arena = validation.arena = arena_child(validation.arena);
    const Evidence evidence = choose_evidence(&validation, own);
    StepFit fit;
    KvsimError error;
    require(step_fit(arena, &evidence, validation.threads, &(Progress){0}, &fit, &error), &error);
    for (size_t i = CHOSEN; i < own->count; i++) {
        const MeasuredPoint *point = own->items[i];
        const Scenario *scenario = make_scenario(
            &validation, VALIDATE_OPTIONS,
            "%s, \"observed\": [\"tpot_s.mean=1,client_ttft_s.mean=1\"]", point->scenario);
        Evidence one;
        Simulated simulated;
        require(evidence_read(arena, scenario, &(Notes){.arena = arena}, &one, &error) &&
                    measurement_replay(arena, &one.items[0], &fit.correction, &simulated, &error),
                &error);
        const double tpot = fabs(simulated.figures[0] / point->measured.tpot_s - 1);
        VECTOR_PUSH(held_out->arena, &held_out->tpot, tpot);
        VECTOR_PUSH(held_out->arena, &held_out->ttft,
                    fabs(simulated.figures[1] / point->measured.ttft_s - 1));
        held_out->within += tpot <= fit.error.tpot;
    }
    arena_destroy(arena);
}

void check_three_points(Validation *validation, const Points *points, size_t stride)
{
    Arena *arena = validation->arena;
    const char **names = ARENA_ARRAY(arena, const char *, points->count);
    for (size_t i = 0; i < points->count; i++) {
        names[i] = points->items[i].label == NULL && points->items[i].weight == 1
                       ? deployment_of(arena, &points->items[i])
                       : NULL;
    }
    HeldOut held_out = {.arena = arena};
    size_t deployments = 0;
    for (size_t first = 0; first < points->count; first++) {
        const char *name = names[first];
        PointSet own = {0};
        for (size_t i = first; name != NULL && i < points->count; i++) {
            if (names[i] != NULL && strcmp(names[i], name) == 0) {
                VECTOR_PUSH(arena, &own, &points->items[i]);
                names[i] = NULL;
            }
        }
        if (own.count >= MIN_POINTS && deployments++ % stride == 0) {
            judge_deployment(*validation, &own, &held_out);
        }
    }
    const size_t count = held_out.tpot.count;
    const double median = quantile_of(held_out.tpot.items, count, 0.5);
    const double p90 = quantile_of(held_out.tpot.items, count, 0.9);
    report(validation,
           text_format(arena,
                       "TPOT, calibrated on three points, on %zu other rows of %zu deployments",
                       count, (deployments + stride - 1) / stride),
           "3% / 13%", median <= 0.03 && p90 <= 0.13,
           "%.1f%% / %.1f%%; %.0f%% within the stated error", 100 * median, 100 * p90,
           100 * held_out.within / (double)count);
    report(validation, "Client TTFT of the same: median / p80 / p90", NULL, true,
           "%.1f%% / %.1f%% / %.1f%%", 100 * quantile_of(held_out.ttft.items, count, 0.5),
           100 * quantile_of(held_out.ttft.items, count, 0.8),
           100 * quantile_of(held_out.ttft.items, count, 0.9));
}
