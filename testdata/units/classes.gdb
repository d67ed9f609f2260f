ptype Box
ptype /o Wide
ptype geometry::v1::Shape
ptype generic
ptype method
ptype per_thread
ptype nothing
ptype risky
print kind
print field
print generic
print geometry::v1::Shape::made
print geometry::v1::Shape::corners
print geometry::v1::Shape::tolerance
print '(anonymous namespace)::hidden'
whatis geo::v1::Kind
break Box::area
break geometry::v1::Row<int, 2>::sum
break shapes.h:25
break classes.cpp:64
