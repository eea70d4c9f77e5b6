/* Fits the profiles of --profile measured, and judges each on points held out of its fit. */
#include <math.h>
#include <string.h>

#include "tests/validate/datasheet.h"
#include "tests/validate/refit.h"

enum {
    MIN_POINTS = 12,
    FOLDS = 3
};

typedef struct {
    PointSet points;
    MeasuredProfile profile;
} Combination;

typedef VECTOR(Combination) Combinations;

static bool is_eligible(const MeasuredPoint *point)
{
    return point->label == NULL && !point->load.disaggregated && point->weight == 1;
}

static bool same_combination(const ProfileSubject *a, const ProfileSubject *b)
{
    return profile_same_model(a, b) && profile_same_gpu(a, b) &&
           strcmp(a->engine, b->engine) == 0 && strcmp(a->quantization, b->quantization) == 0;
}

/* Of a combination's sources, the latest that has enough points. Engines get faster. */
static PointSet latest_points(Arena *arena, const Points *points, const ProfileSubject *subject)
{
    static const char *const sources[] = {"inferencex", "inferencemax", "aic-nvidia"};
    for (size_t source = 0; source < COUNT_OF(sources); source++) {
        PointSet found = {0};
        for (size_t i = 0; i < points->count; i++) {
            const MeasuredPoint *point = &points->items[i];
            if (is_eligible(point) && cell_is(point->row, "source", sources[source]) &&
                same_combination(&point->subject, subject)) {
                VECTOR_PUSH(arena, &found, point);
            }
        }
        if (found.count >= MIN_POINTS) {
            return found;
        }
    }
    return (PointSet){0};
}

static Combinations find_combinations(Arena *arena, const Points *points)
{
    Combinations found = {0};
    for (size_t i = 0; i < points->count; i++) {
        const ProfileSubject *subject = &points->items[i].subject;
        bool known = !is_eligible(&points->items[i]);
        for (size_t c = 0; c < found.count; c++) {
            known |= same_combination(&found.items[c].points.items[0]->subject, subject);
        }
        const PointSet own = known ? (PointSet){0} : latest_points(arena, points, subject);
        if (own.count > 0) {
            VECTOR_PUSH(arena, &found, (Combination){.points = own});
        }
    }
    return found;
}

/* Gives each of the combination's points constants that were fitted without it. */
static void fit_folds(const Validation *validation, const Points *points, const PointSet *own,
                      const Constants **constants)
{
    Arena *arena = validation->arena;
    for (size_t fold = 0; fold < FOLDS; fold++) {
        MeasuredProfile *profile = ARENA_NEW(arena, MeasuredProfile);
        Constants *fitted = ARENA_NEW(arena, Constants);
        *fitted = (Constants){FITTED_EFFICIENCY, profile};
        PointSet kept = {0};
        for (size_t i = 0; i < own->count; i++) {
            if (i % FOLDS == fold) {
                constants[own->items[i] - points->items] = fitted;
            } else {
                VECTOR_PUSH(arena, &kept, own->items[i]);
            }
        }
        refit_profile(validation, &kept, profile);
    }
}

static void add_once(Text *list, const char *item, const char *after)
{
    const char *entry = text_format(list->arena, "%s%s", item, after);
    if (strstr(text_string(list), entry) == NULL) {
        text_add(list, "%s", entry);
    }
}

static void print_profile(Arena *arena, FILE *file, const Combination *combination)
{
    const MeasuredProfile *profile = &combination->profile;
    const MeasuredPoint *first = combination->points.items[0];
    const ProfileSubject *subject = &first->subject;
    Text layouts = {.arena = arena};
    Text versions = {.arena = arena};
    for (size_t i = 0; i < combination->points.count; i++) {
        add_once(&layouts, combination->points.items[i]->layout, "; ");
        add_once(&versions, cell_text(combination->points.items[i]->row, "engine_version"), ", ");
    }
    const char *source = cell_is(first->row, "source", "inferencex") ? "SemiAnalysis InferenceX"
                         : cell_is(first->row, "source", "inferencemax")
                             ? "SemiAnalysis InferenceMAX"
                             : "NVIDIA aiconfigurator";
    fprintf(file,
            "{\"%s\", \"%s\", \"%s\", \"%s\", %lld, %lld, %g, %g,\n \"%.*s\",\n \"%s\", \"%.*s\", "
            "%zu, {%.3f, %.2f},\n {",
            subject->model, subject->gpu, subject->engine, subject->quantization,
            (long long)subject->parameters, (long long)subject->kv_elements_per_token,
            subject->bandwidth_gb_s, subject->fp16_tflops, (int)layouts.length - 1, layouts.bytes,
            source, (int)versions.length - 2, versions.bytes, combination->points.count,
            profile->error.tpot, profile->error.ttft);
    for (size_t i = 0; i < COEFFICIENT_COUNT; i++) {
        fprintf(file, "%s%.3g", i > 0 ? ", " : "", profile->factors[i]);
    }
    fprintf(file, "}, %.3g},\n", profile->front_end_factor);
}

void check_measured_profiles(Validation *validation, const Points *points)
{
    Arena *arena = validation->arena;
    const Combinations combinations = find_combinations(arena, points);
    const Constants **constants = ARENA_ARRAY(arena, const Constants *, points->count);
    for (size_t c = 0; c < combinations.count; c++) {
        fit_folds(validation, points, &combinations.items[c].points, constants);
    }
    const Means *held_out = points_replay(validation, points, constants);
    double *tpot = ARENA_ARRAY(arena, double, points->count);
    double *ttft = ARENA_ARRAY(arena, double, points->count);
    size_t count = 0;
    FILE *file = open_output(validation, "measured_profiles.inc");
    fputs("/* Written by `make validate`, from the public measurements that docs/accuracy.md "
          "credits. */\n",
          file);
    for (size_t c = 0; c < combinations.count; c++) {
        Combination *combination = &combinations.items[c];
        const size_t first = count;
        for (size_t i = 0; i < combination->points.count; i++, count++) {
            const MeasuredPoint *point = combination->points.items[i];
            tpot[count] = fabs(held_out[point - points->items].tpot_s / point->measured.tpot_s - 1);
            ttft[count] = fabs(held_out[point - points->items].ttft_s / point->measured.ttft_s - 1);
        }
        refit_profile(validation, &combination->points, &combination->profile);
        combination->profile.error =
            (ErrorBar){quantile_of(tpot + first, count - first, ERROR_BAR_COVERAGE),
                       quantile_of(ttft + first, count - first, ERROR_BAR_COVERAGE)};
        print_profile(arena, file, combination);
    }
    fclose(file);
    report(validation,
           text_format(arena, "%zu measured profiles, on %zu held-out points: TPOT; client TTFT",
                       combinations.count, count),
           NULL, true, "%.1f%% / %.1f%%; %.1f%% / %.1f%%", 100 * quantile_of(tpot, count, 0.5),
           100 * quantile_of(tpot, count, 0.9), 100 * quantile_of(ttft, count, 0.5),
           100 * quantile_of(ttft, count, 0.9));
}
