use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::ec2::InstanceType;
use super::*;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

fn kubelet() -> Kubelet {
    Kubelet {
        memory_seen: "92.5".parse().unwrap(),
        max_pods: None,
        reserves_by_max_pods: false,
        interface_addresses: 1,
        host_pods: 2,
        cpu_of_first_cores: ["60m", "10m", "5m", "5m"].map(quantity).into(),
        cpu_of_further_cores: quantity("2.5m"),
        memory: quantity("355Mi"),
        memory_per_pod: quantity("11Mi"),
    }
}

fn margins() -> Margins {
    Margins { daemon_sets: Amounts { cpu: quantity("300m"), memory: quantity("440Mi") }, share: "90".parse().unwrap() }
}

/// vCPUs, MiB, interfaces, addresses, and the pods wanted per node.
type Row = (u32, u32, u32, u32, u32);

fn size_rows(rows: &[Row]) -> Result<Sizing, Error> {
    let (mut shapes, mut types) = (Shapes::default(), Vec::new());
    for (index, &(vcpus, memory_mib, interfaces, addresses, wanted)) in rows.iter().enumerate() {
        let entry =
            InstanceType { name: format!("t{index}"), vcpus, memory_mib, network: Some((interfaces, addresses)) };
        shapes.add_estimate(&entry.name, entry.shape(&kubelet()).unwrap());
        types.push((entry.name, Some(wanted)));
    }
    size(&types, &shapes, margins())
}

/// Millicores and bytes left for pods, worked out apart from the code under test.
fn usable((vcpus, mib, interfaces, addresses, _): Row) -> [f64; 2] {
    let kept = [60.0, 70.0, 75.0].get(vcpus as usize - 1).copied().unwrap_or(80.0 + 2.5 * (f64::from(vcpus) - 4.0));
    let max_pods = f64::from(interfaces * (addresses - 1) + 2);
    [f64::from(vcpus) * 1000.0 - kept - 300.0, (f64::from(mib) * 0.925 - 355.0 - 11.0 * max_pods - 440.0) * 1_048_576.0]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_type_holds_its_count_and_no_larger_pod_would_do(
        rows in prop::collection::vec((1..200_u32, 16_000..800_000_u32, 8..16_u32, 10..51_u32, 1..70_u32), 1..6),
    ) {
        let Sizing { requests, instance_types, .. } = size_rows(&rows).unwrap();
        let asked = [requests.cpu.millis() as f64, requests.memory.units() as f64];
        for (row, fit) in rows.iter().zip(&instance_types) {
            prop_assert!(fit.pods_per_node >= row.4.into());
            for (asked, usable) in asked.into_iter().zip(usable(*row)) {
                prop_assert!(asked > 0.0 && asked * f64::from(row.4) <= usable * 0.9 + 1e-3);
                prop_assert!(asked * fit.pods_per_node as f64 <= usable + 1e-3);
            }
        }
        let steps = [[1000.0, 10.0, 1.0], [1024.0 * 1_048_576.0, 1_048_576.0, 1024.0]];
        for (index, steps) in steps.into_iter().enumerate() {
            let larger = asked[index] + steps.into_iter().find(|step| *step <= asked[index]).unwrap();
            prop_assert!(rows.iter().any(|row| larger * f64::from(row.4) > usable(*row)[index] * 0.9));
        }
    }
}

#[test]
fn rounds_a_small_pod_finely() {
    let requests = size_rows(&[(2, 4096, 3, 10, 8)]).unwrap().requests;
    assert_eq!(requests, Amounts { cpu: quantity("180m"), memory: quantity("300Mi") });
}

#[test]
fn rejects_a_count_that_a_type_cannot_hold() {
    let name = String::from("t0");
    assert_eq!(
        size_rows(&[(2, 4096, 3, 10, 30)]).unwrap_err(),
        Error::TooManyPods { name: name.clone(), wanted: 30, most: 29 }
    );
    assert_eq!(size_rows(&[(2, 512, 2, 2, 1)]).unwrap_err(), Error::TooSmall { name, wanted: 1, resource: "memory" });
    assert!(matches!(size_rows(&[(u32::MAX, u32::MAX, u32::MAX, u32::MAX, 1)]), Err(Error::TooSmall { .. })));
}

#[test]
fn counts_the_interfaces_of_the_default_card_alone() {
    let card = |index| json!({"NetworkCardIndex": index, "MaximumNetworkInterfaces": 15});
    let entry = json!({
        "InstanceType": "p4d.24xlarge", "VCpuInfo": {"DefaultVCpus": 96}, "MemoryInfo": {"SizeInMiB": 1_179_648},
        "NetworkInfo": {
            "MaximumNetworkInterfaces": 60, "Ipv4AddressesPerInterface": 50,
            "DefaultNetworkCardIndex": 0, "NetworkCards": [card(0), card(1), card(2), card(3)],
        },
    });
    assert_eq!(instance_types(&entry).unwrap().unwrap()[0].shape(&kubelet()).unwrap().max_pods, Some(737));
}

#[test]
fn reads_a_percentage_exactly_or_not_at_all() {
    let of_1000 = |text: &str| Some(text.parse::<Percent>().ok()?.of(quantity("1000")).to_string());
    assert_eq!(["92.5", "90%", "0.001"].map(|text| of_1000(text).unwrap()), ["925", "900", "10m"]);
    assert!(["0", "100.1", "-5", "1.0001", "5m", ""].iter().all(|text| of_1000(text).is_none()));
}
