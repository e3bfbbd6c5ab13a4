# ruff: noqa
# fmt: off
from evenkeel.render.helm.files import *  # moved
from evenkeel.render.helm.files import ValueTexts as ValueTexts, value_texts as value_texts, files_read as files_read, merged as merged
