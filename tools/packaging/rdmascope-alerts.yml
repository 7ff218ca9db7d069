# SPDX-License-Identifier: GPL-2.0
# Prometheus rules for what `rdmascope metrics --why` writes once a minute.
groups:
  - name: rdmascope
    rules:
      - alert: RdmaFindingLasts
        expr: rdmascope_findings > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cause }} has lasted 5 minutes; run `rdmascope why` there"

      - alert: RdmaWarningLasts
        expr: rdmascope_warnings > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cause }} has lasted an hour; run `rdmascope why` there"

      # A port with no cable has never been up.
      - alert: RdmaPortStaysDown
        expr: rdmascope_port_active == 0 and max_over_time(rdmascope_port_active[1d]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} has been down for 5 minutes"

      - alert: RdmaDevicesHaveGone
        expr: max_over_time(rdmascope_devices[1d]) - rdmascope_devices > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of its RDMA devices went away; see dmesg there"

      - alert: RdmaChecksAreBlind
        expr: rdmascope_blind_checks{curable="true"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is not fully checked; `rdmascope why` gives the cure"

      - alert: RdmaMetricsAreStale
        expr: time() - rdmascope_sample_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "`rdmascope metrics` has written nothing for 5 minutes"

      # One loss of the link is a reboot of the switch or a change of cable.
      - alert: RdmaLinkFlaps
        expr: >
          changes(rdmascope_port_active[30m]) > 2
          or max without (counter) (
            increase(rdmascope_port_events_total{counter=~"link_downed|(.+:)?carrier_down_count"}[30m])
          ) > 1.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} keeps losing its link"

      - alert: RdmaDeviceLimitIsNear
        expr: rdmascope_objects / rdmascope_objects_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has over 90% of its {{ $labels.kind }} objects in use"

      - alert: RdmaCgroupLimitIsNear
        expr: rdmascope_cgroup_used / rdmascope_cgroup_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cgroup }} has over 90% of its {{ $labels.resource }} in use"

      - alert: RdmaMemlockLimitIsNear
        expr: rdmascope_owner_memlock_used_bytes / rdmascope_owner_memlock_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has pinned over 90% of its memlock limit"

      # Churn comes back to its lowest count, and a start-up or a cache stops growing.
      - alert: RdmaObjectsLeak
        expr: >
          min_over_time(rdmascope_owner_objects{owner="process"}[30m])
          > min_over_time(rdmascope_owner_objects{owner="process"}[30m] offset 30m) + 10
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has held ever more {{ $labels.kind }} objects for hours"
