# ruff: noqa
# fmt: off
from evenkeel.proposals.text.page import *  # moved
from evenkeel.proposals.text.page import Html as Html, Content as Content, element as element, number as number, section as section, bullets as bullets, table as table, page as page
