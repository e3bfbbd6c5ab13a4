# ruff: noqa
# fmt: off
from evenkeel.model.reports import *  # moved
from evenkeel.model.reports import SCHEMA_VERSION as SCHEMA_VERSION, LeewaySubject as LeewaySubject, Census as Census, DomainCount as DomainCount, LeewayIntent as LeewayIntent, Remediation as Remediation, LeewayFinding as LeewayFinding, RankFinding as RankFinding, LeewayCluster as LeewayCluster, LeewayReport as LeewayReport
