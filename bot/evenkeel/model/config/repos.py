# ruff: noqa
# fmt: off
from evenkeel.model.config.clusters import *  # moved
from evenkeel.model.config.clusters import RepoName as RepoName, OtherRepo as OtherRepo
