from textattack_dala.search.scheduler import request_batch, run_searches


def test_searches_share_batches_and_an_error_ends_only_its_search():
    batches = []

    def divide_four(divisors):
        batches.append(divisors)
        return [4 / divisor for divisor in divisors]

    jobs = run_searches([request_batch(divide_four, items) for items in ([1, 2], [0], [4])])
    assert batches[0] == [1, 2, 0, 4]
    assert [job.result for job in jobs] == [[4, 2], None, [1]]
    assert isinstance(jobs[1].error, ZeroDivisionError)
