from relay.common.tasks import supervised


async def test_a_task_that_dies_is_started_again():
    starts = []

    async def work():
        starts.append(True)
        if len(starts) < 3:
            raise RuntimeError("a fault")

    await supervised("test", work)
    assert len(starts) == 3
