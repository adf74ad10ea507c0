"""A cohort exists as soon as a ClusterQueue or another Cohort names it, with or without a manifest."""

from queueing.model.catalog import Catalog


def cohort_names(catalog: Catalog) -> set[str]:
    cohorts = catalog.of_kind("Cohort")
    parents = (body["spec"].get("parentName") for body in cohorts.values())
    named = (body["spec"].get("cohortName") for body in catalog.of_kind("ClusterQueue").values())
    return {*(key.name for key in cohorts), *filter(None, parents), *filter(None, named)}
