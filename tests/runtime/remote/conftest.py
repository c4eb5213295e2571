import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

DASK = pytest.param("dask", marks=pytest.mark.slow)


@pytest.fixture(scope="package")
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="package")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="package")
def cluster():
    from distributed import Client, LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    unserved = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=unserved, **local) as dask,
        Client(dask, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="package")
def dask(cluster):
    return cluster.get_executor()


@pytest.fixture(params=["threads", "processes", DASK])
def executor(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["processes", DASK])
def elsewhere(request):
    """An executor whose workers are other processes."""
    return request.getfixturevalue(request.param)
