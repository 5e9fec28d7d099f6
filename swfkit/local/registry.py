"""Domains, their tags, and workflow and activity types."""

import re

from swfkit.local import quotas
from swfkit.local.faults import Fault, invalid, unknown
from swfkit.local.paging import page
from swfkit.local.service import Service
from swfkit.local.state import Domain, RegisteredType, TypeKind, Wire, present

_ARN = re.compile(r"arn:[^:]+:swf:[^:]*:[^:]*:/domain/(.+)")

# For each setting of a run or an activity: the type's default for it, and the cause if neither is set.
# The first that is missing is the one reported.
_SETTINGS: dict[TypeKind, dict[str, tuple[str, str | None]]] = {
    "workflowType": {
        "executionStartToCloseTimeout": (
            "defaultExecutionStartToCloseTimeout",
            "DEFAULT_EXECUTION_START_TO_CLOSE_TIMEOUT_UNDEFINED",
        ),
        "taskStartToCloseTimeout": (
            "defaultTaskStartToCloseTimeout",
            "DEFAULT_TASK_START_TO_CLOSE_TIMEOUT_UNDEFINED",
        ),
        "taskList": ("defaultTaskList", "DEFAULT_TASK_LIST_UNDEFINED"),
        "childPolicy": ("defaultChildPolicy", "DEFAULT_CHILD_POLICY_UNDEFINED"),
        "taskPriority": ("defaultTaskPriority", None),
        "lambdaRole": ("defaultLambdaRole", None),
    },
    "activityType": {
        "taskList": ("defaultTaskList", "DEFAULT_TASK_LIST_UNDEFINED"),
        "scheduleToStartTimeout": (
            "defaultTaskScheduleToStartTimeout",
            "DEFAULT_SCHEDULE_TO_START_TIMEOUT_UNDEFINED",
        ),
        "scheduleToCloseTimeout": (
            "defaultTaskScheduleToCloseTimeout",
            "DEFAULT_SCHEDULE_TO_CLOSE_TIMEOUT_UNDEFINED",
        ),
        "startToCloseTimeout": ("defaultTaskStartToCloseTimeout", "DEFAULT_START_TO_CLOSE_TIMEOUT_UNDEFINED"),
        "heartbeatTimeout": ("defaultTaskHeartbeatTimeout", "DEFAULT_HEARTBEAT_TIMEOUT_UNDEFINED"),
        "taskPriority": ("defaultTaskPriority", None),
    },
}


def resolve(domain: Domain, kind: TypeKind, key: Wire, asked: Wire) -> Wire | str:
    """The settings of a new run or activity, with its type's defaults filled in; or the cause of failure."""
    registered = domain.types[kind].get((key["name"], key["version"]))
    if registered is None or registered.deprecated is not None:
        prefix = "WORKFLOW_TYPE" if kind == "workflowType" else "ACTIVITY_TYPE"
        return f"{prefix}_DEPRECATED" if registered else f"{prefix}_DOES_NOT_EXIST"
    settings: Wire = {kind: registered.key}
    for name, (default, cause) in _SETTINGS[kind].items():
        if value := asked.get(name) or registered.defaults.get(default):
            settings[name] = value
        elif cause:
            return cause
    settings["taskList"] = {"name": settings["taskList"]["name"]}
    if asked.get("input") is not None:
        settings["input"] = asked["input"]
    if kind == "workflowType" and asked.get("tagList"):
        settings["tagList"] = list(asked["tagList"])
    return settings


def type_key(key: Wire) -> Wire:
    """A type's name and version, copied out of a request."""
    return {"name": key["name"], "version": key["version"]}


def type_label(kind: TypeKind, key: Wire) -> str:
    """A type as SWF's messages name it."""
    return f"{kind[0].upper()}{kind[1:]}=[name={key['name']}, version={key['version']}]"


def _status(deprecated: bool) -> str:
    return "DEPRECATED" if deprecated else "REGISTERED"


# Domains


def register_domain(service: Service, params: Wire) -> None:
    """RegisterDomain."""
    name, retention = params["name"], params["workflowExecutionRetentionPeriodInDays"]
    if retention != "NONE" and int(retention) > quotas.RETENTION_DAYS:
        raise invalid(f"The retention period must be {quotas.RETENTION_DAYS} days at most")
    if name in service.domains:
        raise Fault("DomainAlreadyExistsFault", name)
    if len(service.domains) >= quotas.DOMAINS:
        raise Fault("LimitExceededFault", f"Limit of {quotas.DOMAINS} domains reached")
    service.domains[name] = Domain(name, params.get("description"), retention, _with_tags({}, params))


def _domain_info(domain: Domain) -> Wire:
    return present(
        {
            "name": domain.name,
            "status": _status(domain.deprecated),
            "description": domain.description,
            "arn": f"arn:aws:swf:us-east-1:000000000000:/domain/{domain.name}",
        }
    )


def describe_domain(service: Service, params: Wire) -> Wire:
    """DescribeDomain."""
    domain = service.domain(params["name"])
    configuration = {"workflowExecutionRetentionPeriodInDays": domain.retention_days}
    return {"domainInfo": _domain_info(domain), "configuration": configuration}


def list_domains(service: Service, params: Wire) -> Wire:
    """ListDomains."""
    status = params["registrationStatus"]
    names = sorted(name for name, domain in service.domains.items() if _status(domain.deprecated) == status)
    served, more = page(service, params, ("domains", status), names, lambda name: [name])
    return {"domainInfos": [_domain_info(service.domains[name]) for name in served], **more}


def deprecate_domain(service: Service, params: Wire) -> None:
    """DeprecateDomain, which takes the domain's types with it."""
    domain = service.domain(params["name"])
    if domain.deprecated:
        raise Fault("DomainDeprecatedFault", domain.name)
    domain.deprecated = True
    domain.deprecated_with_it = [
        each for types in domain.types.values() for each in types.values() if each.deprecated is None
    ]
    for registered in domain.deprecated_with_it:
        registered.deprecated = service.now


def undeprecate_domain(service: Service, params: Wire) -> None:
    """UndeprecateDomain."""
    domain = service.domain(params["name"])
    if not domain.deprecated:
        raise Fault("DomainAlreadyExistsFault", domain.name)
    domain.deprecated = False
    for registered in domain.deprecated_with_it:
        registered.deprecated = None


def _live_domain(service: Service, name: str) -> Domain:
    domain = service.domain(name)
    if domain.deprecated:
        raise unknown(f"domain: {name}")
    return domain


# Tags


def _tagged(service: Service, params: Wire) -> Domain:
    match = _ARN.fullmatch(params["resourceArn"])
    if match is None:
        raise unknown(f"resource: {params['resourceArn']}")
    return service.domain(match[1])


def _with_tags(tags: dict[str, str | None], params: Wire) -> dict[str, str | None]:
    tags = tags | {tag["key"]: tag.get("value") for tag in params.get("tags") or ()}
    if len(tags) > quotas.TAGS_PER_DOMAIN:
        raise Fault("TooManyTagsFault", f"A domain can have {quotas.TAGS_PER_DOMAIN} tags at most")
    return tags


def tag_resource(service: Service, params: Wire) -> None:
    """TagResource."""
    domain = _tagged(service, params)
    domain.tags = _with_tags(domain.tags, params)


def untag_resource(service: Service, params: Wire) -> None:
    """UntagResource."""
    domain = _tagged(service, params)
    for key in params["tagKeys"]:
        domain.tags.pop(key, None)


def list_tags(service: Service, params: Wire) -> Wire:
    """ListTagsForResource."""
    tags = _tagged(service, params).tags
    return {"tags": [present({"key": key, "value": value}) for key, value in tags.items()]}


# Types


def _registered(kind: TypeKind, service: Service, params: Wire) -> RegisteredType:
    key = params[kind]
    registered = service.domain(params["domain"]).types[kind].get((key["name"], key["version"]))
    if registered is None:
        raise unknown(f"type: {type_label(kind, key)}")
    return registered


def register_type(kind: TypeKind, service: Service, params: Wire) -> None:
    """RegisterWorkflowType and RegisterActivityType."""
    types = _live_domain(service, params["domain"]).types[kind]
    key = params["name"], params["version"]
    if key in types:
        raise Fault("TypeAlreadyExistsFault", type_label(kind, params))
    if len(types) >= quotas.TYPES_PER_KIND:
        raise Fault("LimitExceededFault", f"Limit of {quotas.TYPES_PER_KIND} types per domain reached")
    defaults = {name: params[name] for name, _ in _SETTINGS[kind].values() if params.get(name)}
    if "defaultTaskList" in defaults:
        defaults["defaultTaskList"] = {"name": defaults["defaultTaskList"]["name"]}
    types[key] = RegisteredType(type_key(params), params.get("description"), defaults, service.now)


def _type_info(kind: TypeKind, registered: RegisteredType) -> Wire:
    return present(
        {
            kind: registered.key,
            "status": _status(registered.deprecated is not None),
            "description": registered.description,
            "creationDate": registered.created,
            "deprecationDate": registered.deprecated,
        }
    )


def describe_type(kind: TypeKind, service: Service, params: Wire) -> Wire:
    """DescribeWorkflowType and DescribeActivityType."""
    registered = _registered(kind, service, params)
    return {"typeInfo": _type_info(kind, registered), "configuration": dict(registered.defaults)}


def list_types(kind: TypeKind, service: Service, params: Wire) -> Wire:
    """ListWorkflowTypes and ListActivityTypes."""
    types = service.domain(params["domain"]).types[kind]
    name, status = params.get("name"), params["registrationStatus"]
    keys = sorted(
        key
        for key, registered in types.items()
        if name in (None, key[0]) and _status(registered.deprecated is not None) == status
    )
    served, more = page(service, params, (kind, params["domain"], name, status), keys, list)
    return {"typeInfos": [_type_info(kind, types[key]) for key in served], **more}


def deprecate_type(kind: TypeKind, service: Service, params: Wire) -> None:
    """DeprecateWorkflowType and DeprecateActivityType."""
    registered = _registered(kind, service, params)
    if registered.deprecated is not None:
        raise Fault("TypeDeprecatedFault", type_label(kind, registered.key))
    registered.deprecated = service.now


def undeprecate_type(kind: TypeKind, service: Service, params: Wire) -> None:
    """UndeprecateWorkflowType and UndeprecateActivityType."""
    _live_domain(service, params["domain"])
    registered = _registered(kind, service, params)
    if registered.deprecated is None:
        raise Fault("TypeAlreadyExistsFault", type_label(kind, registered.key))
    registered.deprecated = None


def delete_type(kind: TypeKind, service: Service, params: Wire) -> None:
    """DeleteWorkflowType and DeleteActivityType."""
    registered = _registered(kind, service, params)
    if registered.deprecated is None:
        raise Fault("TypeNotDeprecatedFault", type_label(kind, registered.key))
    del service.domain(params["domain"]).types[kind][registered.key["name"], registered.key["version"]]
