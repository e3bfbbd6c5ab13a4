# ruff: noqa
# fmt: off
from evenkeel.graph.cluster_names import *  # moved
from evenkeel.graph.cluster_names import REGION as REGION, names_of as names_of, all_names as all_names, cluster_named as cluster_named, find_names as find_names, cluster_within as cluster_within, respelled as respelled, replacements as replacements, replace_names as replace_names, swapped as swapped, object_name_for as object_name_for
