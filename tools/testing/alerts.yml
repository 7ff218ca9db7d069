# SPDX-License-Identifier: GPL-2.0
# For `promtool test rules`. Each alert has a series that raises it, and look-alikes that must not.
rule_files: [../packaging/rdmascope-alerts.yml]
tests:
  - input_series:
      - {series: 'rdmascope_findings{cause="no-receive"}', values: 0 1x9}
      - {series: 'rdmascope_findings{cause="no-answer"}', values: 1 1 1 0 1 1 1 0 1 1 1}
    alert_rule_test:
      - alertname: RdmaFindingLasts
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, cause: no-receive}
            exp_annotations: {summary: "no-receive has lasted 5 minutes; run `rdmascope why` there"}

  - interval: 5m
    input_series:
      - {series: 'rdmascope_warnings{cause="packet-loss"}', values: 0 1x13}
      - {series: 'rdmascope_warnings{cause="congestion"}', values: 1x6 0 1x6}
    alert_rule_test:
      - alertname: RdmaWarningLasts
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, cause: packet-loss}
            exp_annotations: {summary: "packet-loss has lasted an hour; run `rdmascope why` there"}

  - input_series:
      - {series: 'rdmascope_port_active{device="a",port="1"}', values: 1x3 0x6}
      - {series: 'rdmascope_port_active{device="brief",port="1"}', values: 1x8 0 0}
      - {series: 'rdmascope_port_active{device="unused",port="1"}', values: 0x10}
      - {series: 'rdmascope_devices{instance="a"}', values: 8x3 7x6}
      - {series: 'rdmascope_devices{instance="reloaded"}', values: 8x3 0 0 8x4}
      - {series: 'rdmascope_devices{instance="none"}', values: 0x10}
    alert_rule_test:
      - alertname: RdmaPortStaysDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, device: a, port: "1"}
            exp_annotations: {summary: a port 1 has been down for 5 minutes}
      - alertname: RdmaDevicesHaveGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: 1 of its RDMA devices went away; see dmesg there}

  - input_series:
      - {series: 'rdmascope_blind_checks{curable="true",device="a"}', values: 2x20}
      - {series: 'rdmascope_blind_checks{curable="false",device="b"}', values: 2x20}
      - {series: 'rdmascope_blind_checks{curable="true",device="b"}', values: 0x17 1 1 1}
    alert_rule_test:
      - alertname: RdmaChecksAreBlind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, curable: "true", device: a}
            exp_annotations: {summary: "a is not fully checked; `rdmascope why` gives the cure"}

  - input_series:
      - {series: 'rdmascope_sample_timestamp_seconds{instance="a"}', values: 60x10}
      - {series: 'rdmascope_sample_timestamp_seconds{instance="b"}', values: 0+60x10}
    alert_rule_test:
      - alertname: RdmaMetricsAreStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "`rdmascope metrics` has written nothing for 5 minutes"}

  - input_series:
      - {series: 'rdmascope_port_active{device="a",port="1"}', values: 1x9 0 1x9 0 1x9}
      - {series: 'rdmascope_port_active{device="once",port="1"}', values: 1x9 0 1x20}
      - {series: 'rdmascope_port_active{device="unused",port="1"}', values: 0x31}
      - series: rdmascope_port_events_total{counter="link_downed",device="b",port="1"}
        values: 7x9 8x9 9x11
      - series: rdmascope_port_events_total{counter="link_downed",device="once",port="1"}
        values: 7x9 8x21
      - series: rdmascope_port_events_total{counter="carrier_down_count",device="once",port="1"}
        values: 7x9 8x21
      - series: rdmascope_port_events_total{counter="eth1:carrier_down_count",device="c",port="1"}
        values: 7x9 8x9 9x11
    alert_rule_test:
      - alertname: RdmaLinkFlaps
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, device: a, port: "1"}
            exp_annotations: {summary: a port 1 keeps losing its link}
          - exp_labels: {severity: warning, device: b, port: "1"}
            exp_annotations: {summary: b port 1 keeps losing its link}
          - exp_labels: {severity: warning, device: c, port: "1"}
            exp_annotations: {summary: c port 1 keeps losing its link}

  - input_series:
      - {series: 'rdmascope_objects{device="a",kind="qp"}', values: 95x9}
      - {series: 'rdmascope_objects_limit{device="a",kind="qp"}', values: 100x9}
      - {series: 'rdmascope_objects{device="a",kind="mr"}', values: 95x9}
      - {series: 'rdmascope_objects_limit{device="a",kind="mr"}', values: 200x9}
      - {series: 'rdmascope_cgroup_used{cgroup="/a",resource="hca_object"}', values: 95x9}
      - {series: 'rdmascope_cgroup_limit{cgroup="/a",resource="hca_object"}', values: 100x9}
      - {series: 'rdmascope_cgroup_used{cgroup="/barred",resource="hca_object"}', values: 0x9}
      - {series: 'rdmascope_cgroup_limit{cgroup="/barred",resource="hca_object"}', values: 0x9}
      - {series: 'rdmascope_owner_memlock_used_bytes{name="a"}', values: 95x9}
      - {series: 'rdmascope_owner_memlock_bytes{name="a"}', values: 100x9}
      - {series: 'rdmascope_owner_memlock_used_bytes{name="brief"}', values: 10x7 95 95}
      - {series: 'rdmascope_owner_memlock_bytes{name="brief"}', values: 100x9}
    alert_rule_test:
      - alertname: RdmaDeviceLimitIsNear
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, device: a, kind: qp}
            exp_annotations: {summary: a has over 90% of its qp objects in use}
      - alertname: RdmaCgroupLimitIsNear
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, cgroup: /a, resource: hca_object}
            exp_annotations: {summary: /a has over 90% of its hca_object in use}
      - alertname: RdmaMemlockLimitIsNear
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, name: a}
            exp_annotations: {summary: a has pinned over 90% of its memlock limit}

  - interval: 5m
    input_series:
      - {series: 'rdmascope_owner_objects{owner="process",name="a",kind="mr"}', values: 0+5x40}
      - series: rdmascope_owner_objects{owner="process",name="cache",kind="mr"}
        values: 0+500x12 6000x27
      - series: rdmascope_owner_objects{owner="process",name="churn",kind="mr"}
        values: 0+99x4 0+199x4 0+299x4 0+399x4 0+499x4 0+599x4 0+699x4 0+799x5
    alert_rule_test:
      - alertname: RdmaObjectsLeak
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning, owner: process, name: a, kind: mr}
            exp_annotations: {summary: a has held ever more mr objects for hours}
