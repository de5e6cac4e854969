-- What the first release of this program stored for firstReleaseStream before it was killed, from pg_dump --inserts.
CREATE SCHEMA shop;
CREATE TABLE public.milepost_positions (
    partition text NOT NULL,
    owner bigint DEFAULT 1 NOT NULL,
    "position" bytea,
    changes bigint DEFAULT 0 NOT NULL
);
CREATE TABLE shop.carts (
    a text NOT NULL,
    b bigint
);
CREATE TABLE shop.orders (
    a bigint NOT NULL,
    b numeric,
    c numeric,
    d real,
    e timestamp without time zone,
    f timestamp with time zone,
    g interval,
    h bytea,
    i json,
    j text,
    k date,
    l smallint,
    m numeric,
    n smallint
);
INSERT INTO public.milepost_positions VALUES ('shop/0', 1, '\x6130383731343837207b226d696c65706f7374223a312c22746f706963223a2273686f70222c22706172746974696f6e223a302c22726573756d65223a7b226f6666736574223a362c22616e63686f72223a7b226e657874223a362c2273756d223a323639353934393937337d7d2c226c617374223a5b31332c305d2c2277686f6c65223a747275657d', 7);
INSERT INTO shop.carts VALUES ('ann', 1);
INSERT INTO shop.carts VALUES ('bob', 2);
INSERT INTO shop.orders VALUES (2, 18446744073709551615, 2.20, 0.1, '2026-05-01 08:30:00.5', '2026-05-01 08:30:00+00', '-838:59:59', '\x00ff', '[1]', 'b', NULL, 1, 5, 2026);
INSERT INTO shop.orders VALUES (3, 18446744073709551615, 3.30, 0.1, '2026-05-01 08:30:00.5', '2026-05-01 08:30:00+00', '-838:59:59', '\x00ff', '[1]', 'b', NULL, 1, 5, 2026);
INSERT INTO shop.orders VALUES (4, 18446744073709551615, 4.40, 0.1, '2026-05-01 08:30:00.5', '2026-05-01 08:30:00+00', '-838:59:59', '\x00ff', '[1]', 'b', NULL, 1, 5, 2026);
INSERT INTO shop.orders VALUES (1, 18446744073709551615, 1.11, 0.1, '2026-05-01 08:30:00.5', '2026-05-01 08:30:00+00', '-838:59:59', '\x00ff', '[1]', 'b', NULL, 1, 5, 2026);
ALTER TABLE ONLY public.milepost_positions
    ADD CONSTRAINT milepost_positions_pkey PRIMARY KEY (partition);
ALTER TABLE ONLY shop.carts
    ADD CONSTRAINT carts_pkey PRIMARY KEY (a);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (a);
