#include "analysis/studies/calibration/least_squares.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_multifit_nlin.h>
#include <gsl/gsl_multifit_nlinear.h>
#include <math.h>

#include "analysis/common/tasks.h"

enum {
    MAX_ITERATIONS = 12
};
static const double MIN_GAIN = 1e-3; /* of the cost, for another iteration to be worth it */

/* GSL sees each unknown in units of its prior deviation, so that one trust radius suits all. */
typedef struct {
    Arena *arena;
    const Problem *problem;
    double interval;
    KvsimError *error;
    bool failed;
    const gsl_vector *x; /* where slopes are being taken */
    gsl_matrix *slopes;
} Solver;

double softened(double residual, double knee)
{
    const double ratio = residual / knee;
    return copysign(knee * sqrt(2 * (sqrt(1 + ratio * ratio) - 1)), residual);
}

double levelled(double residual)
{
    return copysign(sqrt(2 * log1p(residual * residual / 2)), residual);
}

/* The observations' residuals and then the priors', with one unknown shifted. NULL on failure. */
static double *evaluate(Arena *scratch, const Problem *problem, const gsl_vector *at,
                        size_t shifted, double shift, KvsimError *error)
{
    double *x = ARENA_ARRAY(scratch, double, problem->unknowns);
    double *residuals = ARENA_ARRAY(scratch, double, problem->observations + problem->unknowns);
    for (size_t i = 0; i < problem->unknowns; i++) {
        const double deviations = gsl_vector_get(at, i) + (i == shifted ? shift : 0);
        x[i] = deviations * problem->prior_deviations[i];
        residuals[problem->observations + i] = deviations;
    }
    return problem->residuals(problem->context, scratch, x, residuals, error) ? residuals : NULL;
}

static int give_residuals(const gsl_vector *x, void *context, gsl_vector *out)
{
    Solver *solver = context;
    Arena *scratch = arena_child(solver->arena);
    const double *residuals = evaluate(scratch, solver->problem, x, 0, 0, solver->error);
    for (size_t i = 0; residuals != NULL && i < out->size; i++) {
        gsl_vector_set(out, i, residuals[i]);
    }
    solver->failed |= residuals == NULL;
    arena_destroy(scratch);
    return solver->failed ? GSL_EFAILED : GSL_SUCCESS;
}

static bool take_slopes(void *context, const Task *task, KvsimError *error)
{
    const Solver *solver = context;
    const Problem *problem = solver->problem;
    const double shift =
        solver->interval * problem->spans[task->index] / problem->prior_deviations[task->index];
    const double *above = evaluate(task->scratch, problem, solver->x, task->index, shift, error);
    const double *below =
        above != NULL ? evaluate(task->scratch, problem, solver->x, task->index, -shift, error)
                      : NULL;
    for (size_t i = 0; below != NULL && i < solver->slopes->size1; i++) {
        gsl_matrix_set(solver->slopes, i, task->index, (above[i] - below[i]) / (2 * shift));
    }
    return below != NULL;
}

static int give_slopes(const gsl_vector *x, void *context, gsl_matrix *slopes)
{
    Solver *solver = context;
    solver->x = x;
    solver->slopes = slopes;
    const Tasks tasks = {.count = solver->problem->unknowns,
                         .threads = solver->problem->threads,
                         .context = solver,
                         .work = take_slopes};
    Arena *scratch = arena_child(solver->arena);
    solver->failed |= !tasks_run(scratch, &tasks, solver->error);
    arena_destroy(scratch);
    return solver->failed ? GSL_EFAILED : GSL_SUCCESS;
}

static void free_workspace(void *workspace)
{
    gsl_multifit_nlinear_free(workspace);
}

/* Stops when no step lowers the cost, which on a rough surface is how a fit ends. */
static void descend(gsl_multifit_nlinear_workspace *workspace, const Solver *solver)
{
    const gsl_vector *residuals = gsl_multifit_nlinear_residual(workspace);
    for (int i = 0; i < MAX_ITERATIONS && !solver->failed; i++) {
        const double before = gsl_blas_dnrm2(residuals);
        if (gsl_multifit_nlinear_iterate(workspace) != GSL_SUCCESS ||
            gsl_blas_dnrm2(residuals) > (1 - MIN_GAIN) * before) {
            return;
        }
    }
}

/* As gsl_multifit_nlinear_covar(), which does not check its allocations. It spoils the slopes. */
static void find_covariance(Arena *arena, gsl_matrix *slopes, double *covariance)
{
    const size_t count = slopes->size2;
    gsl_vector_view tau = gsl_vector_view_array(ARENA_ARRAY(arena, double, count), count);
    gsl_vector_view norm = gsl_vector_view_array(ARENA_ARRAY(arena, double, count), count);
    gsl_permutation pivots = {count, ARENA_ARRAY(arena, size_t, count)};
    gsl_matrix_view out = gsl_matrix_view_array(covariance, count, count);
    gsl_linalg_QRPT_decomp(slopes, &tau.vector, &pivots, &(int){0}, &norm.vector);
    gsl_multifit_covar_QRPT(slopes, &pivots, 0, &out.matrix);
}

static void read_solution(Arena *arena, const Problem *problem,
                          gsl_multifit_nlinear_workspace *workspace, double *x, double *covariance)
{
    const size_t unknowns = problem->unknowns;
    const double *deviations = problem->prior_deviations;
    for (size_t i = 0; i < unknowns; i++) {
        x[i] = gsl_vector_get(gsl_multifit_nlinear_position(workspace), i) * deviations[i];
    }
    if (covariance != NULL) {
        find_covariance(arena, gsl_multifit_nlinear_jac(workspace), covariance);
        for (size_t i = 0; i < unknowns * unknowns; i++) {
            covariance[i] *= deviations[i / unknowns] * deviations[i % unknowns];
        }
    }
}

bool least_squares_solve(Arena *arena, const Problem *problem, double interval, double *x,
                         double *covariance, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    const size_t unknowns = problem->unknowns;
    Solver solver = {.arena = scratch, .problem = problem, .interval = interval, .error = error};
    gsl_multifit_nlinear_fdf functions = {.f = give_residuals,
                                          .df = give_slopes,
                                          .n = problem->observations + unknowns,
                                          .p = unknowns,
                                          .params = &solver};
    gsl_multifit_nlinear_parameters parameters = gsl_multifit_nlinear_default_parameters();
    /* Levenberg-Marquardt's damping follows the best-known unknown, and freezes the others. */
    parameters.trs = gsl_multifit_nlinear_trs_dogleg;
    parameters.scale = gsl_multifit_nlinear_scale_levenberg;
    gsl_multifit_nlinear_workspace *workspace = arena_defer(
        scratch, free_workspace,
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &parameters, functions.n, unknowns));
    double *scaled = ARENA_ARRAY(scratch, double, unknowns);
    for (size_t i = 0; i < unknowns; i++) {
        scaled[i] = x[i] / problem->prior_deviations[i];
    }
    const gsl_vector_view start = gsl_vector_view_array(scaled, unknowns);
    gsl_multifit_nlinear_init(&start.vector, &functions, workspace);
    descend(workspace, &solver);
    if (!solver.failed) {
        read_solution(scratch, problem, workspace, x, covariance);
    }
    arena_destroy(scratch);
    return !solver.failed;
}
