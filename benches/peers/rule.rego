# The engineering policy of values/production.yaml, without its cleanup exemptions.
package bench

protected := {"recipe.dcs.io/masterrecipes", "physical.dcs.io/units", "physical.dcs.io/sites"}

trusted_groups := {"system:serviceaccounts:dcs-system", "dcs.io:break-glass", "system:masters"}

default allowed(_) := false

allowed(request) if not concat("/", [request.resource.group, request.resource.resource]) in protected

allowed(request) if request.userInfo.username == "system:serviceaccount:flux-system:kustomize-controller"

allowed(request) if request.userInfo.groups[_] in trusted_groups

allowed(request) if request.object == request.oldObject

responses := [{"uid": review.request.uid, "allowed": allowed(review.request)} | some review in input]
