/* Independent tasks on threads. */
#include "analysis/common/tasks.h"
#include "tests/support/testing.h"

enum {
    JOB_COUNT = 200
};

typedef struct {
    size_t *squares[JOB_COUNT];
    size_t fails_from;
    double done;
    bool went_back;
} CountedWork;

static bool square(void *context, const Task *task, KvsimError *error)
{
    CountedWork *work = context;
    if (task->index >= work->fails_from) {
        return FAIL(error, "task %zu", task->index);
    }
    progress_report(&task->progress, 0.5);
    work->squares[task->index] = ARENA_NEW(task->arena, size_t);
    *work->squares[task->index] = task->index * task->index;
    return true;
}

static bool exhaust_memory(void *context, const Task *task, KvsimError *error)
{
    (void)context, (void)error;
    arena_out_of_memory(task->scratch);
}

static void note_progress(void *context, double done)
{
    CountedWork *work = context;
    work->went_back |= done < work->done;
    work->done = done;
}

static void every_job_runs_once_on_any_number_of_threads(void **state)
{
    for (int64_t threads = 0; threads <= 5; threads++) {
        CountedWork work = {.fails_from = JOB_COUNT};
        const Tasks tasks = {JOB_COUNT, threads, &work, square, {&work, note_progress}};
        KvsimError error;
        assert_ok(tasks_run(*state, &tasks, &error), &error);
        for (size_t i = 0; i < JOB_COUNT; i++) {
            assert_int_equal(*work.squares[i], i * i);
        }
        assert_near(work.done, 1, 1e-12);
        assert_false(work.went_back);
    }
}

static void the_first_failure_by_index_is_reported(void **state)
{
    CountedWork work = {.fails_from = 57};
    const Tasks tasks = {.count = JOB_COUNT, .threads = 4, .context = &work, .work = square};
    KvsimError error;
    assert_false(tasks_run(*state, &tasks, &error));
    assert_string_equal(error.message, "task 57");
}

static void a_thread_that_runs_out_of_memory_fails_its_task(void **state)
{
    KvsimError error;
    assert_false(
        tasks_run(*state, &(Tasks){.count = 8, .threads = 4, .work = exhaust_memory}, &error));
    assert_int_equal(error.status, KVSIM_NO_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_job_runs_once_on_any_number_of_threads),
        ARENA_TEST(the_first_failure_by_index_is_reported),
        ARENA_TEST(a_thread_that_runs_out_of_memory_fails_its_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
